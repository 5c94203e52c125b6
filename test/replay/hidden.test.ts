import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { exitCodeOf, viewReport } from '../../lib/cli/check-view.js';
import { command, defineApp, event, handle, saga } from '../../lib/index.js';
import { check } from '../../lib/replay/check.js';
import { exportTest } from '../../lib/replay/export-test.js';
import { trimSteps } from '../../lib/runtime/history/trim-steps.js';
import { createAppDatabase, describePostgres } from '../support/database.js';
import { open } from '../support/engine.js';
import { counts, exported, reading, runExported } from './support.js';

const Paid = event('Paid', z.object({ id: z.int(), paymentId: z.string() }));
const Refund = command('Refund', z.any());

function appWith({
  ref = () => 'r',
  choice = () => 0,
  cents = 100,
  paidAt = () => null,
  hasOwnId = true,
  type = 'order',
} = {}) {
  const order = saga(type, { state: z.any(), sends: [Refund] }).start(Paid, { sagaId: 'id' }, (_, data, ctx) => {
    ctx.send(Refund({ ref: ref(data.id), choice: choice(data.id) }, hasOwnId ? { id: data.paymentId } : {}));
    return { note: 'x'.repeat(1500), paidAt: paidAt(), owed: { cents, [randomUUID()]: true } };
  });
  return defineApp({ name: 'shop', topics: { capture: [Paid] }, sagas: [order], commands: [handle(Refund, () => {})] });
}

describePostgres('a real difference', () => {
  it('is not hidden by what is random, or by trimming', async () => {
    const db = await createAppDatabase();
    const connection = await open(appWith(), db);
    await connection.publish([0, 1, 2].map((id) => Paid({ id, paymentId: randomUUID() })));
    await connection.drain();
    const found = async (change) => {
      const { differences, unstable } = await reading(appWith(change), db, (engine) => check(engine));
      return { differences: counts(differences), unstable: counts(unstable) };
    };
    const unstable = { 'Paid state.owed': 3 };

    expect(await found({})).toEqual({ differences: {}, unstable });
    // Random in one step, and changed in the others.
    expect.soft(await found({ ref: (id) => (id === 0 ? randomUUID() : 'other') })).toEqual({
      differences: { 'Paid Refund.ref': 2 },
      unstable: { ...unstable, 'Paid Refund.ref': 1 },
    });
    // Beside a random key.
    expect.soft(await found({ cents: 99 })).toEqual({ differences: { 'Paid state.owed.cents': 3 }, unstable });
    // Random where there was nothing.
    expect.soft(await found({ paidAt: randomUUID })).toEqual({ differences: { 'Paid state.paidAt': 3 }, unstable });
    // The saga's own id was a UUID, as the engine's are.
    expect.soft(await found({ hasOwnId: false })).toEqual({ differences: { 'Paid Refund:id': 3 }, unstable });

    // Runs that agree by chance are no difference.
    const picks = [
      [1, 2],
      [1, 1, 1, 1, 2],
      [1, 1, 0],
    ];
    expect.soft(await found({ choice: (id) => picks[id].shift() })).toEqual({
      differences: {},
      unstable: { ...unstable, 'Paid Refund.choice': 3 },
    });

    const text = await reading(appWith(), db, (engine) => exported(engine, 'order', '0'));
    await runExported(text, appWith());
    await expect(runExported(text, appWith({ cents: 99 }))).rejects.toThrow(/to deeply equal/);

    // A last step keeps its large state, but no longer says what it sent.
    await reading(appWith(), db, async (engine) => {
      await trimSteps(engine.storage, 'order', ['0'], Date.now() + 60_000);
      expect(await check(engine)).toMatchObject({ differences: [], replayed: 2, unreplayable: 1 });
      const request = { sagaType: 'order', sagaId: '0', appPath: './app.js' };
      expect(await exportTest(engine, request, () => {})).toEqual({ differing: 0, unreplayable: 1 });
    });

    const renamed = await reading(appWith({ type: 'renamed' }), db, check);
    expect(renamed).toMatchObject({ replayed: 0, unchecked: ['order'] });
    expect([exitCodeOf(renamed), viewReport(renamed)[1]]).toEqual([
      3,
      '  order: 3 active instances would be stranded, and never move',
    ]);
    const ofOneType = (engine) => check(engine, { sagaType: 'renamed' });
    expect(exitCodeOf(await reading(appWith({ type: 'renamed' }), db, ofOneType))).toBe(0);
  });
});
