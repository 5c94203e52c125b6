import { expect, it } from 'vitest';
import { partitionOf } from '../../../lib/delivery/partition.js';
import { NonRetryableError } from '../../../lib/index.js';
import { Retention } from '../../../lib/runtime/retention/retention.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { openLoops, openRecorder, range, skips } from '../../support/engine.js';
import { began, closed, Do, noted, opened } from '../../support/recorder.js';

/** Ages everything past the default 30 days, and runs a whole round of retention. */
async function cleanUp(db, app, settings?) {
  const age = (table, column) => `update ${table} set ${column} = ${column} - interval '31 days';`;
  await db.query(
    age('saga_instances', 'ended_at') +
      age('sagaline_history', 'recorded_at') +
      age('sagaline_capture', 'stored_at') +
      age('sagaline_event_store', 'stored_at') +
      age('sagaline_outbox', 'sent_at'),
  );
  const retention = new Retention((await openLoops(db, app.app, settings)).engine);
  while (await retention.step(['recorder']));
}

const column = async (db, sql) => (await db.query(sql)).map((row) => Object.values(row)[0]);

describeServer('retention', () => {
  it('removes ended instances with their history, and read captures, but nothing that is still needed', async () => {
    const db = await createAppDatabase();
    const fail = () => Promise.reject(new NonRetryableError('no'));
    const on = (note, ctx) => (note === 'bad' ? fail() : note === 'send' && ctx.send(Do({ note })));
    const settings = { 'saga.consumer': { 'error-handler': 'dead-letter-key', 'start-timeout': 0 } };
    const app = await openRecorder(db, { on, run: fail, afterEnd: true }, settings);
    await app.append('s', opened('active'));
    await app.publish(range(450).flatMap((id) => [began(id), closed(id)]));
    await app.publish([
      began('owing', 'send'),
      closed('owing'),
      began('queued'),
      closed('queued'),
      noted('queued', 'bad', { id: 'kept' }),
      noted('nobody', 'orphan'),
    ]);
    await app.drain();

    await cleanUp(db, app, settings);

    expect(await column(db, 'select saga_id from saga_instances order by 1')).toEqual(['active', 'owing', 'queued']);
    expect(await column(db, 'select distinct saga_id from sagaline_history order by 1')).toEqual([
      'active',
      'owing',
      'queued',
    ]);
    expect(await column(db, 'select id from sagaline_capture')).toEqual(['kept']);
    expect(await app.readStream('s')).toHaveLength(1);
    expect(await column(db, 'select sum(ended)::int from sagaline_counts')).toEqual([2]);

    await app.publish(began(0, 'anew'));
    await app.drain();
    expect(await app.seen(0)).toEqual(['anew']);
  });

  it('keeps the record of a late event until every partition has read past it, so a deploy cannot repeat it', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, { afterEnd: true });
    await app.publish([began(1), closed(1), began(2), closed(2)]);
    await app.drain();
    const { engine, settle } = await openLoops(db, app.app);
    await app.publish(noted(1, 'late'));
    await settle('consumer');
    // One partition's owner is slower, and the round's barrier dates from before the late event.
    await db.query('update sagaline_partitions set capture_checkpoint = 4 where partition = $1', [
      partitionOf('2', 16),
    ]);

    await engine.storage.removeEnded({ sagaType: 'recorder', before: Date.now() + 1000, limit: 10, sagaIds: null });
    const next = await openRecorder(db, { afterEnd: true, handlesAdded: true }, { 'saga.consumer.start-timeout': 0 });
    await db.query('update sagaline_partitions set owner = null; delete from sagaline_workers');
    await next.drain();
    expect(await skips(db)).toEqual([]);
    expect(await column(db, 'select saga_id from saga_instances')).toEqual(['1']);
  });

  it('keeps what has not yet aged, and everything with forever', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db);
    await app.publish([began('k'), closed('k')]);
    await app.drain();
    await cleanUp(db, app, { 'saga.retention': 'forever', 'topics.capture.retention': '32d' });
    await cleanUp(db, app, { 'sagas.recorder.retention': '400d', 'topics.capture.retention': 'forever' });
    expect(await db.query('select from saga_instances union all select from sagaline_capture')).toHaveLength(3);
  });

  it('Retention eats unread work: an unread event and an unsent command survive it', async () => {
    const db = await createAppDatabase();
    const ran = [];
    const app = await openRecorder(db, {
      on: (note, ctx) => note === 'send' && ctx.send(Do({ note })),
      run: (note) => ran.push(note),
    });
    await app.publish([began('a', 'send'), closed('a')]);
    const { settle, loops, engine } = await openLoops(db, app.app);
    await settle('consumer');
    await loops.consumer.stop();
    await app.publish(began('b', 'unread'));
    await engine.storage.numberEvents();

    await cleanUp(db, app);
    await app.drain();

    expect({ ran, seen: await app.seen('b') }).toEqual({ ran: ['send'], seen: ['unread'] });
  });

  it('Retention revives a saga: a duplicate start that arrives during a pause does not start it again', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db);
    await app.publish([began('k'), closed('k')]);
    await app.drain();
    await db.query('update sagaline_consumers set paused = true');
    await app.publish(began('k', 'duplicate'));

    await cleanUp(db, app);
    await db.query('update sagaline_consumers set paused = false');
    await (await openLoops(db, app.app)).settle('consumer');

    expect(await app.seen('k')).toEqual(['began', 'closed']);
    expect(await skips(db)).toEqual(['ended']);
  });
});
