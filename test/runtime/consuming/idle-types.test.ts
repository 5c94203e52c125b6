import { expect, it } from 'vitest';
import * as z from 'zod';
import { defineApp, event, saga } from '../../../lib/index.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, openRecorder, range } from '../../support/engine.js';
import { Added, began } from '../../support/recorder.js';

const other = () => Added({ id: 'x', note: 'for nobody' });
const lowest = async (db) =>
  Number((await db.query('select min(capture_checkpoint) as at from sagaline_partitions'))[0].at);

describeServer('a saga type without work', () => {
  it("rewrites no partition for another type's events", async () => {
    const events = range(5).map((n) => event(`Counted${n}`, z.object({ id: z.string() })));
    const sagas = events.map((each, n) =>
      saga(`s${n}`, { state: z.int() }).start(each, { sagaId: 'id' }, (sum = 0) => sum + 1),
    );
    const app = defineApp({ name: 'many', topics: { capture: events }, sagas });
    const db = await createAppDatabase();
    const shop = await open(app, db, { 'saga.consumer.polling.interval': '10ms' });
    shop.run();
    await expect.poll(() => db.query('select 1 from sagaline_partitions where owner is null')).toEqual([]);
    const revisions = () => db.query(`select sum(revision) as sum from sagaline_partitions where saga_type <> 's0'`);
    const before = await revisions();

    for (const count of range(5)) {
      await shop.publish(events[0]({ id: 'a' }));
      await expect.poll(async () => (await shop.find(sagas[0], 'a'))?.state).toBe(count + 1);
    }

    expect(await revisions()).toEqual(before);
  });

  it('moves its checkpoints once they are a page behind', async () => {
    const db = await createAppDatabase();
    const shop = await openRecorder(db);
    const { settle } = await openLoops(db, shop.app, { 'saga.consumer.polling.batch-size': 5 });
    await shop.publish(range(4).map(other));
    await settle('consumer');
    expect(await lowest(db)).toBe(0);

    await shop.publish(other());
    await settle('consumer');

    expect(await lowest(db)).toBe(5);
  });

  it('moves them at once for a deadline, and for another process that drains', async () => {
    const db = await createAppDatabase();
    const shop = await openRecorder(db, { on: (note, ctx) => note === 'began' && ctx.schedule('timeout', '1h') });
    const { engine, settle } = await openLoops(db, shop.app);
    await shop.publish(began('a'));
    await settle('consumer');
    const passOther = () => shop.publish(other()).then(() => settle('consumer'));

    await db.query('update saga_deadlines set due_at = now(), check_at = now()');
    await passOther();
    await settle('deadlines');
    expect(await shop.seen('a')).toEqual(['began', 'timeout']);

    const drainer = { sagaType: 'recorder', generation: 1, worker: 'drainer', leaseTimeout: 60_000, inUse: null };
    await engine.storage.sharePartitions({ ...drainer, singleOwner: false, draining: true });
    await passOther();
    const own = await db.query(
      `select distinct capture_checkpoint as at from sagaline_partitions where owner = 'by-hand'`,
    );
    expect(own.map(({ at }) => Number(at))).toEqual([3]);
  });
});
