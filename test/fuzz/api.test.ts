import fc from 'fast-check';
import { expect, it } from 'vitest';
import { httpApp } from '../../lib/control/http/app.js';
import { localControl } from '../../lib/control/local.js';
import { ROUTES } from '../../lib/control/routes.js';
import { createDatabase, describePostgres } from '../support/database.js';
import { openLoops, openRecorder } from '../support/engine.js';
import { began, noted } from '../support/recorder.js';
import { ACCIDENT, damaged, json, RUNS, text } from './fixture.js';

const cursor = json.map((value) => Buffer.from(JSON.stringify(value)).toString('base64url'));
const LIKELY = {
  type: ['recorder'],
  sagaType: ['recorder'],
  sagaId: ['one'],
  id: ['one', 'held'],
  messageId: ['held'],
  status: ['active', 'failed', 'pending'],
  idleFor: ['1s', '99999999999d'],
  field: ['seen', 'seen.0', 'a..b'],
  limit: ['1', '1000'],
  topic: ['capture'],
  dryRun: [true, false],
};

function fieldOf(name: string, method: string, isOptional: boolean) {
  const likely = name === 'after' ? cursor : name in LIKELY ? fc.constantFrom(...LIKELY[name]) : text;
  const value = fc.oneof({ arbitrary: likely, weight: 4 }, text, method === 'POST' ? json : text);
  return isOptional ? fc.option(value, { nil: undefined, freq: 2 }) : value;
}

const requests = fc.oneof(
  ...Object.values(ROUTES)
    .filter(({ input }) => Object.keys(input.shape).length > 0)
    .map(({ method, path, input }) => {
      const shape = Object.entries(input.shape).map(([name, schema]) => [
        name,
        fieldOf(name, method, schema.safeParse(undefined).success),
      ]);
      return fc.record(Object.fromEntries(shape)).chain(({ type, ...fields }) => {
        const target = path.replace('{type}', () => encodeURIComponent(JSON.stringify(type).slice(1, -1)));
        const body = JSON.stringify(fields);
        if (method === 'GET')
          return fc.constant({ method, target: `${target}?${new URLSearchParams(JSON.parse(body))}` });
        return fc
          .oneof({ arbitrary: fc.constant(body), weight: 5 }, damaged(fc.constant(body)))
          .map((body) => ({ method, target, body }));
      });
    }),
);

describePostgres('the control API', () => {
  it('answers any request with JSON or a problem that is the caller’s, never a server error', async () => {
    const db = await createDatabase();
    const recorder = await openRecorder(db);
    await recorder.publish([began('one'), noted('other', 'early', { id: 'held' })]);
    const { engine, lines, settle } = await openLoops(db, recorder.app);
    await settle('consumer');
    const api = httpApp(localControl(engine), { log: engine.log });
    const statuses = new Set();

    await fc.assert(
      fc.asyncProperty(requests, async ({ target, ...init }) => {
        const response = await api.request(target, init);
        const body = await response.json();
        statuses.add(response.status);

        expect(response.status, JSON.stringify(lines.at(-1))).toBeLessThan(500);
        if (response.ok) return;
        expect(body).toMatchObject({ status: response.status, detail: expect.not.stringMatching(ACCIDENT) });
      }),
      { ...RUNS, numRuns: RUNS.numRuns * 2 },
    );

    expect([...statuses]).toEqual(expect.arrayContaining([200, 400, 404]));
  });
});
