import type * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { SagalineError } from '../definition/errors.js';
import { suggest } from '../definition/nearest.js';
import { type Input, type Output, type Parsed, type Published, ROUTES, type RouteName } from './routes.js';

/** The operations, on a database or through a running API. */
export interface Control {
  /** `actor` is recorded with each action. */
  call<Name extends RouteName>(name: Name, input: Input<Name>, actor: string): Promise<Output<Name>>;
  /** Stores an events file, all or none. `name` is what errors call it. */
  publish(file: AsyncIterable<Uint8Array>, name: string): Promise<Published>;
}

function describeIssue(issue: z.core.$ZodIssue, fields: readonly string[]): string {
  if (issue.code !== 'unrecognized_keys') {
    const text = issue.input === undefined ? 'It is missing.' : issue.message.replace(/\.?$/, '.');
    return `Field "${toDotPath(issue.path)}": ${text}`;
  }
  const key = (issue.keys[0] as string).slice(0, 100);
  return `Field ${JSON.stringify(key)}: There is no such field.${suggest(key, fields)}`;
}

export function parseInput<Name extends RouteName>(name: Name, input: unknown): Parsed<Name> {
  const schema: z.ZodObject = ROUTES[name].input;
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data as Parsed<Name>;
  const fields = Object.keys(schema.shape).filter((field) => field !== 'type');
  throw new SagalineError('invalid-input', result.error.issues.map((issue) => describeIssue(issue, fields)).join(' '));
}
