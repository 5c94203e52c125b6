import fc from 'fast-check';
import { isoDate } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { checkSchema } from '../../lib/definition/check-schema.js';
import { decode, encode, findLoss } from '../../lib/definition/codec.js';
import { toMilliseconds } from '../../lib/definition/duration.js';
import { describeError } from '../../lib/definition/errors.js';

const roundTrip = (schema, value) => decode('It', schema, encode('It', schema, value));
const big = z.codec(z.string(), z.bigint(), { decode: BigInt, encode: String });

describe('a stored value', () => {
  it('keeps every string, in text that a database can hold', () => {
    const unit = fc.oneof(
      fc.constantFrom('\0', '\ud800', '\udfff', '\\', '"'),
      fc.string({ unit: 'binary', maxLength: 1 }),
    );
    fc.assert(
      fc.property(fc.string({ unit }), (text) => {
        const json = encode('It', z.string(), text);
        expect([decode('It', z.string(), json), json.isWellFormed(), json.includes('\0')]).toEqual([text, true, false]);
      }),
      { seed: 1 },
    );
  });

  it.each([
    [isoDate, new Date('2030-01-02T03:04:05.678Z')],
    [big, 2n ** 70n],
    [z.void(), undefined],
    [z.string().nullish(), null],
    [z.object({ days: z.array(isoDate) }), { days: [new Date(0)] }],
  ])('comes back as it went in (case %#)', (schema, value) => {
    expect(roundTrip(schema, value)).toEqual(value);
  });

  it('may give a date with an offset, but not without a zone', () => {
    expect(decode('It', isoDate, '"2030-01-01T02:00:00+02:00"')).toEqual(new Date('2030-01-01T00:00:00Z'));
    expect(() => decode('It', isoDate, '"2030-01-01T02:00:00"')).toThrow('It does not match its schema');
  });

  it.each([
    [{ a: [{ b: 1, extra: 2 }] }, z.object({ a: z.array(z.object({ b: z.int() })) }), ['a', 0, 'extra']],
    [{ at: new Date(0) }, z.unknown(), ['at']],
    [{ map: new Map([[1, 2]]) }, z.unknown(), ['map']],
    [{ n: Number.NaN }, z.unknown(), ['n']],
    [{ list: [undefined] }, z.unknown(), ['list', 0]],
    [{ at: new Date(0), gone: undefined }, z.object({ at: isoDate }), undefined],
  ])('has any loss found, with its path (case %#)', (value, schema, path) => {
    expect(findLoss(value, roundTrip(schema, value))).toEqual(path);
  });
});

describe('a schema', () => {
  const Tree = z.object({
    at: isoDate,
    get children() {
      return z.array(Tree);
    },
  });

  it.each([
    [z.object({ due: z.date() }), /"due".*isoDate/],
    [z.object({ a: z.array(z.object({ n: z.bigint().optional() })) }), /"a\[\]\.n".*z\.codec/],
    [z.record(z.string(), z.map(z.string(), z.int())), /"\*".*z\.record/],
    [z.tuple([z.string(), z.set(z.int())]), /"\[1\]".*z\.array/],
    [z.union([z.null(), z.lazy(() => z.date())]), /isoDate/],
    [z.object({ n: z.string().transform(Number) }), /"n".*one-way/],
    [z.preprocess(String, z.string()), /one-way/],
    [z.literal(1n), /bigint/],
    [z.instanceof(URL), /z\.codec/],
    [z.codec(z.date(), z.number(), { decode: Number, encode: (ms) => new Date(ms) }), /isoDate/],
    [{ id: z.string() }, /not a zod 4 schema/],
  ])('that JSON cannot hold is named with its path and fix (case %#)', (schema, cause) => {
    expect(checkSchema('It', schema)).toEqual([expect.stringMatching(cause)]);
  });

  it.each([[isoDate], [big], [Tree], [z.json()], [z.void()], [z.string().default('x')]])(
    'that can be stored passes (case %#)',
    (schema) => {
      expect(checkSchema('It', schema)).toEqual([]);
    },
  );
});

describe('a duration', () => {
  it.each([
    [0, 0],
    ['250ms', 250],
    ['1.5s', 1500],
    ['1.500s', 1500],
    ['5m', 300_000],
    ['1h30m', 5_400_000],
    ['1h 30m', 5_400_000],
    ['2w', 1_209_600_000],
    ['PT5M', 300_000],
    ['P1DT1H1M0.5S', 90_060_500],
  ])('%j is %i ms', (duration, ms) => {
    expect(toMilliseconds(duration)).toBe(ms);
  });

  it.each([5, '5', '', '-1s', '5 minutes', '5M', '1y', 'P1M', 'P', 'PT', '1,5s', undefined])(
    '%j is refused',
    (duration) => {
      expect(() => toMilliseconds(duration)).toThrow('is not a duration');
    },
  );

  it('is at most 100 years', () => {
    expect(() => toMilliseconds('40000d')).toThrow('100 years');
  });
});

describe('a thrown value', () => {
  it.each([
    [new Error('a\0b\ud800'), 'a\uFFFDb\uFFFD'],
    [new TypeError(), 'TypeError'],
    [{ status: 500 }, '{ status: 500 }'],
    [undefined, 'undefined'],
    ['x'.repeat(5000), `${'x'.repeat(2000)}…`],
  ])('is described in bounded text that can be stored (case %#)', (thrown, text) => {
    expect(describeError(thrown)).toBe(text);
  });
});
