import fc from 'fast-check';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { roundTrip } from '../../lib/definition/codec.js';
import { isPlain } from '../../lib/definition/plain-schema.js';
import { isoDate } from '../../lib/index.js';

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});

it.each([
  ['a codec', z.object({ at: isoDate })],
  ['a default', z.object({ n: z.int().default(1) })],
  ['a rewrite', z.string().trim()],
  ['a coercion', z.coerce.number()],
  ['an optional item', z.array(z.string().optional())],
  ['free-form keys', z.looseObject({})],
  ['recursion', Tree],
])('takes the long way for a schema with %s', (_, schema) => {
  expect(isPlain(schema)).toBe(false);
});

it('gives the same text and value by the short way as by the long', () => {
  const item = z.union([z.number(), z.null(), z.strictObject({ flag: z.boolean() })]);
  const plain = z.object({ name: z.string().optional(), kind: z.literal(['a', 1]), items: z.array(item) });
  const long = z.lazy(() => plain);
  expect([isPlain(plain), isPlain(long)]).toEqual([true, false]);
  const odd = fc.constantFrom(undefined, -0, Number.NaN, 1n, new Date(0), '\ud800');
  const items = fc.array(fc.oneof(fc.double(), fc.constant(null), fc.record({ flag: fc.boolean() }), odd), {
    maxLength: 3,
  });
  const values = fc.record(
    { name: fc.oneof(fc.string(), odd), kind: fc.constantFrom('a', 1, 2), items, extra: odd },
    { requiredKeys: ['kind', 'items'] },
  );
  const outcome = (schema, value) => {
    try {
      return roundTrip('It', schema, value, 1000);
    } catch (error) {
      return error.message;
    }
  };

  fc.assert(
    fc.property(values, (value) => void expect(outcome(plain, value)).toStrictEqual(outcome(long, value))),
    { seed: 1, numRuns: 1000 },
  );
});
