import type * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { describeError, SagalineError } from './errors.js';
import { checkDepth, checkSize, LIMITS } from './limits.js';
import { isPlain } from './plain-schema.js';

const MAX_ISSUES = 5;

function checked<T>(what: string, result: z.ZodSafeParseResult<T>): T {
  if (result.success) return result.data;
  const issues = result.error.issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${toDotPath(path)}: ${message}` : message));
  throw new SagalineError('invalid-input', `${what} does not match its schema: ${issues.join('; ')}`);
}

/** Turns a value in its stored (JSON) form into what handlers get. */
export function decodeValue(what: string, schema: z.ZodType, stored: unknown): unknown {
  if (!isPlain(schema)) checkDepth(what, stored);
  const result = schema.safeParse(stored);
  // JSON has no undefined, so "no data" is stored as null.
  if (!result.success) checkDepth(what, stored);
  if (!result.success && stored === null && schema.safeParse(undefined).success) return schema.parse(undefined);
  return checked(what, result);
}

export function decode(what: string, schema: z.ZodType, json: string): unknown {
  return decodeValue(what, schema, JSON.parse(json));
}

function stringify(what: string, value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null';
  } catch (error) {
    throw new SagalineError(
      'invalid-input',
      `${what} holds a value that JSON cannot (${describeError(error)}). Give it a codec.`,
    );
  }
}

function toStored(what: string, schema: z.ZodType, value: unknown): unknown {
  const parsed = isPlain(schema) ? schema.safeParse(value) : undefined;
  if (parsed?.success) return parsed.data;
  checkDepth(what, value);
  return checked(what, parsed ?? schema.safeEncode(value));
}

function toJson(what: string, stored: unknown, maxBytes: number): string {
  const json = stringify(what, stored);
  checkSize(what, json, maxBytes);
  return json;
}

/** Turns what handlers hold into JSON text, dropping undeclared keys. */
export function encode(what: string, schema: z.ZodType, value: unknown): string {
  return toJson(what, toStored(what, schema, value), LIMITS.dataBytes);
}

/** A value's JSON text, and a copy of the value as it will come back from storage. */
export function roundTrip(
  what: string,
  schema: z.ZodType,
  value: unknown,
  maxBytes: number,
): { json: string; restored: unknown } {
  const stored = toStored(what, schema, value);
  const json = toJson(what, stored, maxBytes);
  return { json, restored: isPlain(schema) && isExact(stored) ? stored : decode(what, schema, json) };
}

/** JSON leaves out an undefined field and has no negative zero. */
function isExact(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return value !== undefined && !Object.is(value, -0);
  for (const key in value) if (!isExact((value as Record<string, unknown>)[key])) return false;
  return true;
}

/** The path of the first part of `value` that did not come back from storage as it went in. */
export function findLoss(value: unknown, restored: unknown): PropertyKey[] | undefined {
  if (value === undefined) return undefined;
  if (typeof value !== typeof restored || (value === null) !== (restored === null)) return [];
  if (typeof value !== 'object' || value === null) return undefined;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && prototype !== Object.prototype && !Array.isArray(value)) {
    // A class instance is its codec's business, unless it came back as bare JSON.
    const tag = Object.prototype.toString;
    return tag.call(value) === tag.call(restored) ? undefined : [];
  }
  for (const key of Object.keys(value)) {
    const child = (value as Record<string, unknown>)[key];
    const restoredChild = (restored as Record<string, unknown>)[key];
    // JSON leaves an undefined field out, but turns an undefined item into null.
    const loss =
      Array.isArray(value) && child === undefined && restoredChild === null ? [] : findLoss(child, restoredChild);
    if (loss) return [Array.isArray(value) ? Number(key) : key, ...loss];
  }
  return undefined;
}
