import { createReadStream, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { checkEventsFile } from '../../lib/control/events-file.js';
import { defineApp, event, isoDate } from '../../lib/index.js';

const app = defineApp({
  name: 'shop',
  topics: {
    'event-store': [event('OrderPlaced', z.object({ orderId: z.int(), dueAt: isoDate }))],
    capture: [
      event('Paid', z.object({ orderId: z.number(), note: z.string().optional() })),
      event('Noted', z.unknown()),
      event('Coerced', z.object({ ref: z.coerce.string() })),
      event('Ticked', z.void()),
    ],
  },
});

async function* chunksOf(content, size = 65_536) {
  const bytes = Buffer.from(content);
  // One buffer for every chunk, as some streams have.
  const buffer = new Uint8Array(size);
  for (let at = 0; at < bytes.length; at += size) yield buffer.subarray(0, bytes.copy(buffer, 0, at, at + size));
}

async function batchesOf(file) {
  const batches = [];
  for await (const batch of file.batches()) batches.push(batch);
  return batches;
}

async function open(input, options) {
  const file = await checkEventsFile(app, input, { name: 'orders.jsonl', ...options });
  onTestFinished(() => file.dispose());
  return file;
}

async function read(content, size) {
  const file = await checkEventsFile(app, chunksOf(content, size), { name: 'orders.jsonl' });
  return (await batchesOf(file).finally(() => file.dispose())).flat();
}

const refusal = (text, code = 'invalid-input') => ({ code, message: expect.stringContaining(text) });
const toLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

const records = [
  { id: 'a', type: 'OrderPlaced', stream: 'order-7', data: { orderId: 7, dueAt: '2030-01-31T13:00:00+01:00' } },
  { id: 'b', type: 'Paid', data: { orderId: 7, note: 'café "],}\\', extra: 1 }, metadata: { correlationId: 'c' } },
];
const stored = [
  {
    id: 'a',
    type: 'OrderPlaced',
    stream: 'order-7',
    data: '{"orderId":7,"dueAt":"2030-01-31T12:00:00.000Z"}',
    metadata: '{}',
  },
  { id: 'b', type: 'Paid', data: '{"orderId":7,"note":"café \\"],}\\\\"}', metadata: '{"correlationId":"c"}' },
];
const lines = toLines(records);
const pretty = JSON.stringify(records, null, 2);
const paid = '{"type":"Paid","data":{"orderId":1}}';

afterEach(() => vi.unstubAllEnvs());

describe('an events file', () => {
  it.each(
    Object.entries({
      'JSON Lines': lines,
      'a byte-order mark': `\uFEFF${lines}`,
      'two files joined, each with a byte-order mark': records.map((each) => `\uFEFF${toLines([each])}`).join(''),
      CRLF: lines.replaceAll('\n', '\r\n'),
      'CR alone': lines.replaceAll('\n', '\r'),
      'blank lines and indentation': `\n  ${lines.replaceAll('\n', ' \n \t\n')}`,
      'no last newline': lines.trim(),
      'an array on one line': JSON.stringify(records),
      'a pretty array from Windows': `\uFEFF\r\n${pretty.replaceAll('\n', '\r\n')}\r\n`,
    }),
  )('with %s gives the stored form of each event, however it is chunked', async (_, content) => {
    for (const size of [1, 7, 65_536]) expect(await read(content, size)).toEqual(stored);
  });

  it.each(['', '\uFEFF', '\n\n', '[]', '[\n]\n'])('holding %j has no events', async (content) => {
    expect(await read(content)).toEqual([]);
  });

  it('keeps any JSON data, in either form', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'"\\[]{},:\n\r\0é😀1e', '\uD800') });
    const data = fc.oneof(text, fc.dictionary(text, fc.array(fc.oneof(text, fc.maxSafeInteger()))));
    const property = fc.asyncProperty(fc.array(data), fc.integer({ min: 1, max: 50 }), async (values, size) => {
      const noted = values.map((value) => ({ type: 'Noted', data: value }));
      for (const content of [toLines(noted), JSON.stringify(noted, null, size % 3)])
        expect((await read(content, size)).map((each) => each.data)).toEqual(values.map((v) => JSON.stringify(v)));
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it('takes null as absent, an integer as an id, and no data for a void schema', async () => {
    const content = '{"type":"Ticked","id":42,"stream":null,"metadata":null}';
    expect(await read(content)).toEqual([{ id: '42', type: 'Ticked', data: 'null', metadata: '{}' }]);
  });

  it('comes in ordered batches of at most 2,000, with the same random ids each time', async () => {
    const many = Array.from({ length: 4001 }, (_, orderId) => ({ type: 'Paid', data: { orderId } }));
    const progress = [];
    const file = await open(chunksOf(toLines(many)), { onProgress: (count) => progress.push(count) });
    const batches = await batchesOf(file);

    expect([file.count, progress]).toEqual([4001, [2000, 4000, 4001]]);
    expect(batches.map((batch) => batch.length)).toEqual([2000, 2000, 1]);
    expect(batches.flat().map(({ data }) => JSON.parse(data))).toEqual(many.map(({ data }) => data));
    expect(new Set(batches.flat().map(({ id }) => id)).size).toBe(4001);
    expect(await batchesOf(file)).toEqual(batches);
  });

  it('comes in batches of at most 1 MB, from an array on one line that is longer than any event may be', async () => {
    const big = Array(25).fill({ type: 'Noted', data: 'é'.repeat(120_000) });
    const batches = await batchesOf(await open(chunksOf(JSON.stringify(big))));

    expect(batches.flat()).toHaveLength(25);
    for (const batch of batches) expect(Buffer.byteLength(JSON.stringify(batch))).toBeLessThanOrEqual(1_000_000);
  });

  it('leaves no file behind, even before it is disposed', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'sagaline-spool-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    vi.stubEnv('TMPDIR', folder);
    const file = await open(chunksOf(lines));

    expect(readdirSync(folder)).toEqual([]);
    expect(await batchesOf(file)).toEqual([stored]);
  });

  it('names the temporary folder when it cannot be used', async () => {
    vi.stubEnv('TMPDIR', join(tmpdir(), 'sagaline-no-such-folder'));
    await expect(read(lines)).rejects.toThrow(/cannot be kept in .*no-such-folder.*TMPDIR/);
  });

  it('works as docs/events-file.md shows', async () => {
    const manual = readFileSync('docs/events-file.md', 'utf8');
    const block = (language) => manual.match(new RegExp(`\`\`\`${language}\n(.*?)\n\`\`\``, 's'))[1];

    expect((await read(block('jsonl'))).map(({ stream }) => stream)).toEqual(['order-7', undefined]);
    await expect(read(block('jsonl').replace('Paid', 'Payed'))).rejects.toMatchObject({ message: block('text') });
  });
});

describe('a number', () => {
  it.each([
    ['{"type":"Paid","data":{"orderId":9007199254740993}}', 'Field "data": The number at orderId'],
    ['{"type":"Paid","data":{"orderId":1.000000000000000001}}', 'The number at orderId'],
    ['{"type":"Paid","data":{"orderId": 1e-400}}', 'The number at orderId'],
    ['{"type":"Noted","data":{"a":[1,-1E400]}}', 'The number at a[1]'],
    ['{"type":"Noted","data":9007199254740993}', 'The number has more digits'],
    ['{"type":"Coerced","data":{"ref":9007199254740993}}', 'The number at ref'],
    ['{"type":"Ticked","id":9007199254740993}', 'Field "id": The event id is a number that is not a safe integer'],
    ['{"type":"Ticked","id":1.0000000000000000001}', 'Field "id"'],
  ])('that would be rounded is refused: %s', async (line, text) => {
    await expect(read(line)).rejects.toMatchObject(refusal(text));
  });

  it.each([
    ['"orderId":9007199254740991', '"orderId":9007199254740991'],
    ['"orderId":0.30000000000000004', '"orderId":0.30000000000000004'],
    ['"orderId":12.500000000000000000', '"orderId":12.5'],
    ['"orderId":1.5E3', '"orderId":1500'],
    ['"orderId":1,"note":"\\":9007199254740993"', '"orderId":1,"note":"\\":9007199254740993"'],
    ['"orderId":1,"undeclared":9007199254740993', '"orderId":1'],
  ])('that loses nothing in storage passes: %s', async (written, kept) => {
    expect(await read(`{"type":"Paid","data":{${written}}}`)).toMatchObject([{ data: `{${kept}}` }]);
  });
});

describe('a bad events file', () => {
  it.each([
    [
      '{"type":"Paid","orderId":7}',
      'Field "orderId": An event has only type, data, id, stream, metadata. Put its own fields inside "data".',
    ],
    ['{"type":"Payed","data":{}}', 'Field "type": No topic carries the event type "Payed". Did you mean "Paid"?'],
    ['{"data":{}}', 'Field "type": It is missing'],
    ['{"type":"OrderPlaced","data":{}}', 'Field "type": The capture topic does not carry "OrderPlaced"'],
    ['{"type":"Paid","stream":"s","data":{}}', 'Field "type": The event-store topic does not carry "Paid"'],
    ['{"type":"Paid"}', 'Field "data": It is missing'],
    ['{"type":"Paid","data":{"orderId":"7"}}', 'Field "data": The data of Paid does not match its schema: orderId'],
    [
      '{"type":"Ticked","ID":"a"}',
      'Field "ID": An event has only type, data, id, stream, metadata. Did you mean "id"?',
    ],
    ['{"type":"Ticked","id":""}', 'Field "id"'],
    ['{"type":"Ticked","metadata":{"n":1}}', 'Field "metadata": Metadata must be a map of strings, but "n"'],
    ['[{"type":"Ticked"}]', 'An event must be a JSON object'],
    ['{"type":"Ticked"', 'Not valid JSON'],
    [Buffer.from('{"type":"Noted","data":"café"}', 'latin1'), 'The text is not valid UTF-8'],
  ])('names the line and field of %s', async (line, text) => {
    const content = Buffer.concat([`${paid}\r\n\r\n`, line, `\n${paid}`].map((part) => Buffer.from(part)));
    await expect(read(content, 1)).rejects.toMatchObject(refusal(`orders.jsonl, line 3: ${text}`));
  });

  it.each([
    ['data', `{"type":"Noted","data":"${'x'.repeat(262_144)}"}`, 'the limit is 256 KiB'],
    ['nesting', `{"type":"Noted","data":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, 'more than 64 deep'],
    ['an id', `{"type":"Ticked","id":"${'x'.repeat(513)}"}`, 'the limit is 512 bytes'],
  ])('names the limit on %s', async (_, line, text) => {
    await expect(read(line)).rejects.toMatchObject(refusal(text, 'limit-exceeded'));
  });

  it.each([
    ['gzip', gzipSync(lines), 'orders.jsonl is gzip'],
    ['UTF-16', Buffer.from(`\uFEFF${lines}`, 'utf16le'), 'orders.jsonl is UTF-16'],
    ['UTF-16 with no mark', Buffer.from(lines, 'utf16le').swap16(), 'orders.jsonl is UTF-16'],
    ['pretty objects with no array', JSON.stringify(records[0], null, 2), 'Put each event on one line'],
    ['commas with no array', `${paid},\n${paid}`, 'with no comma after it'],
    ['a wrong event in a pretty array', pretty.replace('Paid', 'Payed'), 'line 11 (event 2): Field "type"'],
    ['a lost quote in an array', pretty.replace('"a"', '"a'), 'line 2 (event 1): Not valid JSON'],
    ['a lost comma in an array', `[${paid}\n${paid}]`, 'line 1 (event 1): Not valid JSON'],
    ['a last comma in an array', `[${paid},\n]`, 'line 2: Not valid JSON: a comma has no event after it'],
    ['two arrays', `[${paid}]\n[${paid}]`, 'line 2: There is more after the array'],
    ['terminal codes', '\u001b[2J', '\\u001b[2J'],
  ])('names the cause with %s', async (_, content, text) => {
    await expect(read(content, 1)).rejects.toMatchObject(refusal(text));
  });

  it('is refused wherever an array is cut short', async () => {
    for (let end = 1; end < pretty.length; end++)
      await expect(read(pretty.slice(0, end))).rejects.toMatchObject(refusal('The array never closes'));
  });

  it('is refused whole when only its last line is wrong', async () => {
    await expect(read(`${`${paid}\n`.repeat(4500)}{`)).rejects.toMatchObject(refusal('line 4501'));
  });

  it.each(['{"data":"', '[{"data":"'])('stops reading an endless line that begins %s', async (start) => {
    async function* endless() {
      yield Buffer.from(start);
      for (;;) yield Buffer.alloc(65_536, 'x');
    }
    await expect(open(endless())).rejects.toMatchObject(refusal('over the limit of 4 MiB', 'limit-exceeded'));
  });

  it('is reported when it cannot be read', async () => {
    const input = createReadStream(join(tmpdir(), 'sagaline-no-such-file'));
    await expect(open(input)).rejects.toMatchObject(refusal('orders.jsonl cannot be read: ENOENT'));
  });
});
