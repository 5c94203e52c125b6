import { expect, it } from 'vitest';
import { check } from '../../lib/replay/check.js';
import { trimSteps } from '../../lib/runtime/history/trim-steps.js';
import { createAppDatabase, describePostgres } from '../support/database.js';
import { open } from '../support/engine.js';
import { Noted, Opened, Paid, scriptedApp } from './scripted.app.js';
import { exported, NOTHING, reading, runExported } from './support.js';

describePostgres('a history with gaps', () => {
  it('is replayed around them, and exports tests for whatever kind of message is stuck', async () => {
    const db = await createAppDatabase();
    const app = scriptedApp();
    const connection = await open(app, db);
    async function apply(...events) {
      await connection.publish(events);
      await connection.drain();
    }
    const on = (make, id, more = {}) => make({ id, does: [], ...more });
    await apply(
      on(Opened, 'trimmed'),
      on(Noted, 'trimmed'),
      on(Opened, 'edited'),
      // History notes a change by SQL only for a large state or an own store.
      on(Noted, 'edited', { text: 'x'.repeat(1500) }),
      on(Opened, 'timer', { does: ['soon'], text: 'bug in timer' }),
      on(Opened, 'Book', { does: ['refused'], text: 'bug in Book' }),
      on(Opened, 'unstarted', { does: ['bug'] }),
    );
    await reading(app, db, ({ storage }) => trimSteps(storage, 'order', ['trimmed'], Date.now() + 60_000));
    const [{ state }] = await db.query(`select state from saga_instances where saga_id = 'edited'`);
    await db.query(`update saga_instances set state = $1 where saga_id = 'edited'`, [
      JSON.stringify({ ...state, token: 'by hand' }),
    ]);
    await apply(
      on(Noted, 'trimmed'),
      on(Paid, 'trimmed', { does: ['book'] }),
      on(Noted, 'edited', { does: ['book'], text: 'x'.repeat(1500) }),
    );

    await reading(app, db, async (engine) => {
      const report = await check(engine);
      expect(report).toMatchObject({ ...NOTHING, unreplayable: 3, replayed: 6 });

      for (const id of ['trimmed', 'edited']) await runExported(await exported(engine, 'order', id), app);
      for (const [id, error] of Object.entries({ timer: 'bug in timer', Book: 'bug in Book', unstarted: 'no price' })) {
        const text = await exported(engine, 'order', id);
        await expect(runExported(text, app)).rejects.toThrow(error);
        await runExported(text, scriptedApp({ isMended: true }));
      }
    });
  });
});
