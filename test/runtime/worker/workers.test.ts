import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { partitionOf } from '../../../lib/delivery/partition.js';
import { openEngine } from '../../../lib/runtime/startup/open-engine.js';
import { byDialect, createAppDatabase, describeServer, startServer } from '../../support/database.js';
import { gate, openLoops, openRecorder, range, undelivered } from '../../support/engine.js';
import { Added, began, Do, noted, recorderApp } from '../../support/recorder.js';

const shares = async (db) =>
  (
    await db.query('select count(*)::int from sagaline_partitions where owner is not null group by owner order by 1')
  ).map((row) => row.count);

/** A pool of the test's own or, where the engine takes none, a URL that limits its pool. */
function smallPool(url) {
  if (url.startsWith('mysql')) return `${url}?connectionLimit=2`;
  const pool = new pg.Pool({ connectionString: url, max: 2 }).on('error', () => {});
  onTestFinished(() => pool.end());
  return pool;
}

describeServer('workers', () => {
  it('share partitions evenly, and hand them over on a join and a clean exit without waiting for a lease', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, {}, { 'saga.consumer.lease-timeout': '10m' });
    const first = app.start();
    await expect.poll(() => shares(db)).toEqual([16]);
    await app.publish(range(3000).map((n) => began(n % 100, `${n}`)));

    app.start();
    app.start();
    await expect.poll(() => shares(db)).toEqual([5, 5, 6]);
    await first();
    await expect.poll(() => shares(db)).toEqual([8, 8]);

    await app.drain();
    for (const id of range(100)) expect(await app.seen(id)).toEqual(range(30).map((n) => `${n * 100 + id}`));
    expect(await db.query('select from sagaline_partitions where suspect')).toEqual([]);
  });

  it('look again soon while their share is on its way, and no sooner than usual once it has come', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer': { 'polling.interval': '1h', 'lease-timeout': '10m' } };
    const app = recorderApp();
    const first = await openLoops(db, app, settings, 'first');
    const second = await openLoops(db, app, settings, 'second');
    await first.settle('consumer');

    expect(await second.step('consumer')).toBeLessThan(10_000);
    await first.settle('consumer');
    await second.settle('consumer');

    expect(await shares(db)).toEqual([8, 8]);
    expect(await second.step('consumer')).toBeGreaterThan(60_000);
  });

  it('take over from a dead owner at full speed, with one record for the page and none for each message', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer.partitions': 1 };
    const app = await openRecorder(db, {}, settings);
    await app.publish(range(100).map((id) => began(id)));
    await db.query(`update sagaline_partitions set owner = 'dead', expires_at = now()`);
    const { engine, settle } = await openLoops(db, app.app, settings);
    await engine.storage.numberEvents();
    const recordAttempt = vi.spyOn(engine.storage, 'recordAttempt');

    await settle('consumer');

    expect(await db.query('select from saga_instances')).toHaveLength(100);
    expect(new Set(recordAttempt.mock.calls.map(([, , messageId]) => messageId))).toEqual(new Set(['']));
    expect(await db.query('select suspect, running from sagaline_partitions')).toEqual([
      { suspect: false, running: null },
    ]);
  });

  it('commit as they search a dead owner’s partitions, and stop searching after one page of events', async () => {
    const db = await createAppDatabase();
    const on = () => new Promise((resolve) => setTimeout(resolve, 40));
    const settings = { 'saga.consumer': { 'polling.batch-size': 50, partitions: 1 } };
    const app = await openRecorder(db, { on }, settings);
    await app.publish(range(200).map((id) => began(id)));
    await db.query(`update sagaline_partitions set owner = 'dead', expires_at = now(), running = ''`);
    const { engine, step } = await openLoops(db, app.app, settings);
    await engine.storage.numberEvents();
    const applied = async () => (await db.query('select from saga_instances')).length;

    while ((await applied()) === 0) await step('consumer');
    expect(await applied()).toBeLessThan(50);
    expect(await db.query('select suspect from sagaline_partitions')).toEqual([{ suspect: true }]);

    while ((await applied()) < 50) await step('consumer');
    expect(await db.query('select suspect from sagaline_partitions')).toEqual([{ suspect: false }]);
  });

  it('read a backlog about twice, not once for each partition, when partitions stand far apart', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer.polling.batch-size': 10 };
    const app = await openRecorder(db, {}, settings);
    await app.publish(range(480).map((id) => began(id)));
    const { engine, settle } = await openLoops(db, app.app, settings);
    await engine.storage.numberEvents();
    await db.query('update sagaline_partitions set capture_checkpoint = partition * 25');
    const readPage = vi.spyOn(engine.storage, 'readPage');

    await settle('consumer');

    const unread = range(480).filter((id) => id >= partitionOf(`${id}`, 16) * 25);
    expect(await db.query('select from saga_instances')).toHaveLength(unread.length);
    expect(readPage.mock.calls.length).toBeLessThan(48 * 2.5);
  });

  it('give everything to one serial worker with single-owner, and then to a spare', async () => {
    const db = await createAppDatabase();
    let [inFlight, most] = [0, 0];
    async function on() {
      most = Math.max(most, ++inFlight);
      await new Promise(setImmediate);
      inFlight--;
    }
    const app = await openRecorder(db, { on }, { 'saga.consumer.distribution': 'single-owner' });
    const first = app.start();
    await expect.poll(() => shares(db)).toEqual([16]);
    app.start();
    await expect.poll(() => db.query('select from sagaline_workers')).toHaveLength(2);
    await app.publish(range(40).map((id) => began(id)));
    await expect.poll(() => db.query('select from saga_instances')).toHaveLength(40);
    expect({ most, shares: await shares(db) }).toEqual({ most: 1, shares: [16] });

    await first();
    await app.publish(began('later'));
    await expect.poll(() => app.seen('later')).toEqual(['began']);
  });

  it('keep a partition until its slow handler is done', async () => {
    const db = await createAppDatabase();
    const slow = gate();
    let runs = 0;
    const app = await openRecorder(db, { on: () => ++runs && slow.pass() }, { 'saga.consumer.partitions': 2 });
    // The last partition would be given up first.
    const id = range(20).find((n) => partitionOf(`${n}`, 2) === 1);
    await app.publish(began(id));
    app.start();
    await slow.entered;
    const [{ owner }] = await db.query('select owner from sagaline_partitions');
    app.start();
    await expect.poll(() => shares(db)).toEqual([1, 1]);
    expect(
      await db.query('select partition, owner from sagaline_partitions join sagaline_undelivered using (partition)'),
    ).toEqual([{ partition: 1, owner }]);
    slow.open();
    await expect.poll(() => app.seen(id)).toEqual(['began']);
    expect(runs).toBe(1);
  });

  it('Pool runs dry: ten failures inside transactions leave a pool of 2 whole', async () => {
    const db = await createAppDatabase();
    const pool = smallPool(db.url);
    const app = recorderApp({ app: { store: (builtIn) => builtIn } });
    const { settle } = await openLoops(pool, app);
    await (await openRecorder(db)).publish(began('k'));
    await db.query('alter table sagaline_history add constraint fault check (length(type) < 0)');
    for (const _ of range(10)) await expect(settle('consumer')).rejects.toThrow(/fault/);

    await db.query('alter table sagaline_history drop constraint fault');
    await settle('consumer');

    expect(await db.query('select state from saga_instances')).toEqual([{ state: { seen: ['began'] } }]);
    expect(pool.idleCount).toBe(pool.totalCount);
    const inTransaction = byDialect({
      postgres: `select from pg_stat_activity where datname = current_database() and state like 'idle in%'`,
      mysql: `select from information_schema.innodb_trx join information_schema.processlist on id = trx_mysql_thread_id where db = database()`,
    });
    expect(await db.query(inTransaction)).toEqual([]);
  });

  it('work on a pool of 2 while a command holds its transaction, and leave the pool open', async () => {
    const db = await createAppDatabase();
    const pool = smallPool(db.url);
    const slow = gate();
    const on = (note, ctx) => note === 'began' && ctx.send(Do({ note }));
    const app = await openRecorder(pool, { on, run: (_, ctx) => ctx.db.query('select 1').then(slow.pass) });
    await app.publish(range(5).map((id) => began(id)));
    app.start();
    await slow.entered;
    await app.publish(noted(0, 'meanwhile'));
    await expect.poll(() => app.seen(0)).toEqual(['began', 'meanwhile']);
    slow.open();
    await app.drain();
    await app.close();
    expect(await db.query('select from sagaline_outbox')).toEqual([]);
    if (pool instanceof pg.Pool) expect((await pool.query('select')).rowCount).toBe(1);
  });

  it('wait out a crash of the database, and spend no attempt on it', async () => {
    const server = await startServer();
    const [applying, running] = [gate(), gate()];
    const attempts = new Set();
    const app = await openRecorder(server.url, {
      on(note, ctx) {
        attempts.add(ctx.attempt);
        if (note === 'began') ctx.send(Do({ note }));
        return note === 'during' && applying.pass();
      },
      async run(_, ctx) {
        attempts.add(ctx.attempt);
        await ctx.append('s', noted('a', 'reply'));
        await running.pass();
      },
    });
    await app.publish(began('a'));
    app.start();
    await running.entered;
    await app.publish(began('b', 'during'));
    await applying.entered;

    await server.stop('immediate');
    applying.open();
    running.open();
    await expect(app.publish(began('c'))).rejects.toMatchObject({ code: 'database-unavailable' });
    await server.restart();

    const seen = () => Promise.all(['a', 'b'].map(app.seen)).catch(() => {});
    await expect.poll(seen).toEqual([['began', 'reply'], ['during']]);
    expect(attempts).toEqual(new Set([1]));
  });
});

describeServer('generations', () => {
  it('rise when workers start, not on connect, and an older one returns only by a deploy', async () => {
    const db = await createAppDatabase();
    const generation = async () => (await db.query('select generation from sagaline_consumers'))[0].generation;
    const v1 = await openRecorder(db);
    const v2 = await openRecorder(db, { handlesAdded: true });
    expect(await generation()).toBe(1);

    await v2.drain();
    await (await openRecorder(db)).publish(began('k'));
    await expect(v1.drain()).rejects.toMatchObject({
      code: 'superseded',
      message: expect.stringContaining('sagaline migrate'),
    });
    expect(await generation()).toBe(2);

    await (await openEngine(v1.app, { database: db.url, intent: 'deploy' })).storage.close();
    await v1.drain();
    expect([await generation(), await v1.seen('k')]).toEqual([3, ['began']]);
  });

  it('let an older one commit nothing and spend no attempt, even in the middle of a page or a command', async () => {
    const db = await createAppDatabase();
    const [applying, running] = [gate(), gate()];
    const on = (note, ctx) =>
      note === 'began' ? ctx.send(Do({ note })) : applying.pass().then(() => Promise.reject(new Error('old')));
    const v1 = await openRecorder(db, {
      on,
      run: (_, ctx) => running.pass().then(() => ctx.publish(noted('k', 'old reply'))),
    });
    const old = await openLoops(db, v1.app);
    await v1.publish(began('k'));
    await old.settle('consumer');
    await old.step('outbox');
    await v1.publish([noted('k', 'during'), Added({ id: 'k', note: 'added' })]);
    const page = old.settle('consumer');
    await Promise.all([applying.entered, running.entered]);

    const v2 = await openLoops(db, recorderApp({ handlesAdded: true }), undefined, 'v2');
    applying.open();
    running.open();

    await expect(page).rejects.toThrow(/newer generation|newer definition/);
    await expect
      .poll(() => db.query('select attempts, claim from sagaline_outbox'))
      .toEqual([{ attempts: 0, claim: null }]);
    expect(await undelivered(db)).toEqual([]);
    await v2.settle('consumer');
    expect(await v1.seen('k')).toEqual(['began', 'during', 'added']);
  });

  it('deliver nothing twice when partitions stood at different checkpoints', async () => {
    const db = await createAppDatabase();
    const v1 = await openRecorder(db);
    await v1.publish(range(100).map((id) => began(id)));
    const half = await openLoops(db, v1.app);
    await db.query(
      `insert into sagaline_workers (saga_type, worker, joined_at, expires_at) values ('recorder', 'absent', now(), now() + interval '1 hour')`,
    );
    await half.settle('consumer');
    expect(await db.query('select distinct capture_checkpoint from sagaline_partitions')).toHaveLength(2);

    const v2 = await openRecorder(db, { handlesAdded: true });
    await v2.drain();

    expect(await db.query('select state::text, count(*)::int from saga_instances group by 1')).toEqual([
      { state: '{"seen":["began"]}', count: 100 },
    ]);
  });
});
