import fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkEventsFile } from '../../lib/control/events-file.js';
import { ACCIDENT, app, damaged, data, id, mistaken, RUNS, text } from './fixture.js';

const fields = {
  type: fc.constant('Noted'),
  data,
  id,
  stream: id,
  metadata: fc.dictionary(fc.constantFrom('a', 'b'), text),
};
const records = fc.array(fc.record(fields, { requiredKeys: ['type', 'data', 'id'] }), { maxLength: 4 });

const LAYOUTS = [
  (list) => list.map((each) => `${JSON.stringify(each)}\n`).join(''),
  (list) => `\uFEFF${list.map((each) => JSON.stringify(each)).join('\r\n\r\n')}`,
  (list) => JSON.stringify(list),
  (list) => JSON.stringify(list, null, '\t').replaceAll('\n', '\r\n'),
];
const layout = fc.constantFrom(...LAYOUTS);
const chunkSize = fc.integer({ min: 1, max: 200 });

async function read(content: string | Uint8Array, size: number) {
  async function* chunks() {
    const bytes = Buffer.from(content);
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
  const file = await checkEventsFile(app, chunks(), { name: 'file' });
  const events = [];
  for await (const batch of file.batches()) events.push(...batch);
  await file.dispose();
  return events;
}

/** What reading the whole text at once would give. */
function parseWhole(content: string) {
  const whole = content.toWellFormed().replace(/^\uFEFF/, '');
  if (/^[ \t\r\n]*\[/.test(whole)) return JSON.parse(whole);
  return whole.split(/[\r\n]/).flatMap((line) => (/^[ \t]*$/.test(line) ? [] : [JSON.parse(line)]));
}

function expectRefusal(error) {
  expect(error.code).toMatch(/^(invalid-input|limit-exceeded|not-found)$/);
  expect(error.message).toMatch(/^file(, line \d+| is )/);
  expect(error.message).not.toMatch(ACCIDENT);
  expect(error.message).not.toMatch(/\p{Cc}/u);
}

it('gives back what was written, in any layout and however it is cut into chunks', async () => {
  await fc.assert(
    fc.asyncProperty(records, layout, chunkSize, async (list, write, size) => {
      const events = await read(write(list), size);
      expect(events.map((each) => [each.id, each.stream, JSON.parse(each.data), JSON.parse(each.metadata)])).toEqual(
        list.map((each) => [each.id, each.stream, each.data, each.metadata ?? {}]),
      );
    }),
    RUNS,
  );
});

it('takes a damaged file only if it is still JSON, with every event, and otherwise names the line', async () => {
  const files = damaged(fc.tuple(records, layout).map(([list, write]) => write(list)));
  await fc.assert(
    fc.asyncProperty(files, chunkSize, (content, size) =>
      read(content, size).then((events) => void expect(events).toHaveLength(parseWhole(content).length), expectRefusal),
    ),
    RUNS,
  );
});

it('answers wrong fields and any bytes at all with a refusal, never an accident', async () => {
  const files = fc.oneof(
    fc.uint8Array(),
    mistaken(fields).map((each) => JSON.stringify(each)),
  );
  await fc.assert(
    fc.asyncProperty(files, chunkSize, (content, size) => read(content, size).then(() => {}, expectRefusal)),
    RUNS,
  );
});
