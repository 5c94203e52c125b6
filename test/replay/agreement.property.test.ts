import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { localControl } from '../../lib/control/local.js';
import { check } from '../../lib/replay/check.js';
import { toCaptured } from '../../lib/runtime/engine/publisher.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { drainWorker } from '../../lib/runtime/worker/worker.js';
import { createAppDatabase, describeServer } from '../support/database.js';
import { ACTS, Noted, Opened, Paid, scriptedApp } from './scripted.app.js';
import { exported, NOTHING, reading, runExported } from './support.js';

const STORIES = Number(process.env.SAGALINE_TEST_STORIES ?? 40);
const SEED = Number(process.env.SAGALINE_TEST_SEED ?? 1);
const ROUNDS = 4;

const script = fc.record({
  make: fc.constantFrom(Opened, Noted, Noted, Paid),
  does: fc.array(fc.constantFrom(...Object.keys(ACTS)), { maxLength: 3 }),
  // A long one makes the state large enough to be stored as a change.
  text: fc.oneof(fc.string({ unit: 'binary' }), fc.constant('x'.repeat(1500))),
});
const round = fc.record({
  events: fc.array(script, { minLength: 1, maxLength: 3 }),
  operator: fc.constantFrom('patch', 'patch', 'terminate', null, null, null, null, null),
});

describeServer('random stories on the real engine', () => {
  it('are replayed with no difference, and each exports a test that passes', { timeout: 3000 * STORIES }, async () => {
    const db = await createAppDatabase();
    const app = scriptedApp();
    const engine = await openEngine(app, { database: db.url, intent: 'work' });
    onTestFinished(() => engine.storage.close());
    const call = (name, input) => localControl(engine).call(name, { type: 'order', ...input }, 'ann');
    const stories = fc.sample(fc.array(round, { minLength: ROUNDS, maxLength: ROUNDS }), {
      seed: SEED,
      numRuns: STORIES,
    });

    for (let index = 0; index < ROUNDS; index++) {
      const events = stories.flatMap((story, id) =>
        story[index].events.map(({ make, ...data }, place) =>
          (index + place === 0 ? Opened : make)(
            { id: `s${id}`, ...data },
            { metadata: { correlationId: `c${place}` } },
          ),
        ),
      );
      await engine.storage.storeEvents(toCaptured(app, events));
      await drainWorker(engine, new AbortController().signal);
      for (const [id, story] of stories.entries()) {
        const [sagaId, { operator }] = [`s${id}`, story[index]];
        const { version, endedAt } = operator ? await call('instance', { id: sagaId }) : {};
        if (operator === 'patch') await call('patch', { sagaId, set: { token: 'mended' }, version, reason: 'test' });
        if (operator === 'terminate' && !endedAt)
          await call('terminate', { sagaId, reason: 'test', compensate: id % 2 === 0 });
      }
    }
    await drainWorker(engine, new AbortController().signal);

    const history = await db.query('select topic, type, skipped, detail, saga_id from sagaline_history');
    const has = (holds) => history.filter(holds).length;
    const kinds = {
      deadline: has(({ topic, skipped }) => topic === 'deadline' && !skipped),
      failure: has(({ topic, skipped }) => topic === 'command-failure' && !skipped),
      byKey: has(({ type, skipped }) => type === 'Paid' && !skipped),
      restart: has(({ detail }) => detail?.includes('"started"')) - STORIES,
      undo: has(({ topic }) => topic === 'command'),
      patch: has(({ type }) => type === 'patch'),
      retry: has(({ detail }) => detail?.includes('"attempt"')),
      filtered: has(({ skipped }) => skipped === 'filtered'),
    };
    expect(Object.keys(kinds).filter((kind) => kinds[kind] === 0)).toEqual([]);

    await reading(app, db, async (reader) => {
      const report = await check(reader, { sample: Infinity });
      expect(report).toMatchObject(NOTHING);
      expect(report.replayed).toBe(has(({ topic }) => topic === 'capture') + kinds.deadline + kinds.failure);
      expect(report.unstable.map(({ path }) => path)).toContain('state.token');
      for (const id of stories.keys()) {
        const text = await exported(reader, 'order', `s${id}`);
        await expect(runExported(text, app), text).resolves.toBeUndefined();
      }
    });
  });
});
