import fc from 'fast-check';
import * as z from 'zod';
import { defineApp, event, saga } from '../../lib/index.js';

/** Set FUZZ_SEED and FUZZ_RUNS to look further. A failure prints its seed. */
export const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 300) };

const Noted = event('Noted', z.object({ id: z.string(), note: z.json() }));
const noting = saga('shop.order', { state: z.object({}) }).start(Noted, { sagaId: 'id' }, () => ({}));

export const app = defineApp({ name: 'fuzz', topics: { capture: [Noted], 'event-store': [Noted] }, sagas: [noting] });

/** What tends to break parsers. */
const AWKWARD = [
  ...'{}[]",:\\\n\r\t\0\u001b\u2028\uFEFF\uD800%$\'*&!#|>-.',
  '__proto__',
  'constructor',
  'toString',
  '1e999',
  '😀',
];

export const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 20 }),
  fc.string({ unit: fc.constantFrom(...AWKWARD, 'a', ' ', '1'), maxLength: 8 }),
  fc.constantFrom(...AWKWARD),
);

export const id = text.filter((each) => each !== '' && each.isWellFormed() && !each.includes('\0'));

const jsonWith = (key: fc.Arbitrary<string>) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(
        text,
        fc.integer(),
        fc.boolean(),
        fc.constant(null),
        fc.integer().map((n) => n / 8),
      ),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
    ),
  })).value;

export const json = jsonWith(text);

// Zod leaves that one key out of any object it parses.
export const data = fc.record(
  { id: text, note: jsonWith(text.filter((key) => key !== '__proto__')) },
  { noNullPrototype: true },
);

/** The text with a few pieces cut out or put in. */
export function damaged(whole: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), fc.oneof(text, fc.constant(''))), {
    minLength: 1,
    maxLength: 3,
  });
  return fc.tuple(whole, edits).map(([start, list]) =>
    list.reduce((now, [at, cut, put]) => {
      const place = at % (now.length + 1);
      return now.slice(0, place) + put + now.slice(place + cut);
    }, start),
  );
}

/** Objects that have some of `fields`, each with its right value or with any other. */
export function mistaken(fields: Record<string, fc.Arbitrary<unknown>>): fc.Arbitrary<object> {
  const loose = Object.entries(fields).map(([name, right]) => [
    name,
    fc.oneof({ arbitrary: right, weight: 6 }, json, fc.constant(undefined)),
  ]);
  return fc.record(Object.fromEntries(loose));
}

/** The mark of a fault in the parser, where there should be a sentence about the input. */
export const ACCIDENT =
  /Cannot (read|convert|use)|is not a function|is not iterable|Maximum call stack|Invalid (string|array) length|\[object Object\]/;
