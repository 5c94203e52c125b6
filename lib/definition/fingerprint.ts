import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { App } from './app.js';
import { compareText } from './compare-text.js';
import { describeError } from './errors.js';
import type { AnyDefinition, Message } from './message.js';
import type { SagaDefinition } from './saga.js';
import { topicsCarrying } from './topics.js';

// Prose does not change what a saga does, and a default may be computed anew in each process.
const IGNORED = ['default', 'description', 'title', 'examples'];

function shapeOf(schema: z.ZodType): unknown {
  return z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override: ({ jsonSchema }) => {
      for (const key of IGNORED) delete jsonSchema[key];
      jsonSchema.required?.sort();
    },
  });
}

/** Why a schema cannot be part of a fingerprint, if it cannot. */
export function checkFingerprintable(what: string, schema: z.ZodType): string[] {
  try {
    shapeOf(schema);
    return [];
  } catch (error) {
    const reason = describeError(error);
    const id = /^Duplicate schema id (".*") detected/.exec(reason)?.[1];
    return [
      id
        ? `${what} holds two schemas with the same .meta({ id: ${id} }). Define it once and use it twice, or give each an id of its own.`
        : `${what} cannot be described as JSON Schema, which tells one deploy from the next: ${reason}. Simplify it.`,
    ];
  }
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b)));
}

function shapesOf(definitions: readonly AnyDefinition<Message['kind']>[]): unknown {
  return Object.fromEntries(definitions.map(({ type, schema }) => [type, shapeOf(schema)]));
}

/** Left out when empty, so that a saga that uses none keeps the fingerprint that the first release gave it. */
function typesIfAny(definitions: readonly AnyDefinition<Message['kind']>[]): string[] | undefined {
  return definitions.length > 0 ? definitions.map(({ type }) => type).sort() : undefined;
}

/**
 * Identifies a saga's definition, with `layout` for how it is stored.
 * Functions' source is left out, so a minified bundle has the fingerprint of its source.
 */
export function fingerprint(app: App, { '~spec': spec }: SagaDefinition, layout: unknown): string {
  const definition = {
    layout,
    state: shapeOf(spec.state),
    keys: spec.keys.toSorted(),
    upgrades: spec.upgrades.length,
    events: Object.fromEntries(
      spec.bindings.map(({ kind, event, sagaId, by = {}, when, restart, ifMissing }) => [
        `${kind} ${event.type}`,
        [
          topicsCarrying(app, event.type),
          shapeOf(event.schema),
          typeof sagaId === 'string' && sagaId,
          Object.entries(by).map(([key, source]) => [key, typeof source === 'string' && source]),
          !!when,
          !!restart,
          ifMissing,
        ],
      ]),
    ),
    sends: shapesOf(spec.sends),
    publishes: shapesOf(spec.publishes),
    deadlines: Object.fromEntries(Object.entries(spec.deadlines).map(([name, schema]) => [name, shapeOf(schema)])),
    failures: spec.failureHandlers.map(({ command }) => command.type).sort(),
    undos: typesIfAny(spec.undos.map(({ command }) => command)),
    detached: typesIfAny(
      spec.sends.filter(({ type }) =>
        app.commands.some((each) => each.command.type === type && each['~spec'].detached),
      ),
    ),
  };
  return createHash('sha256').update(JSON.stringify(definition, sortKeys)).digest('hex');
}
