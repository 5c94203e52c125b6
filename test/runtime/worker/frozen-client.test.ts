import { expect, it, onTestFinished } from 'vitest';
import { openStorage } from '../../../lib/storage/open-storage.js';
import { byDialect, createDatabase, describePostgres, describeServer, native } from '../../support/database.js';
import { openLoops, openRecorder } from '../../support/engine.js';
import { freezingLink } from '../../support/freezing-link.js';
import { began, Do, recorderApp } from '../../support/recorder.js';

const FILLER = 'x'.repeat(100);
const LEASES = { 'saga.consumer.lease-timeout': '1s', 'saga.deadlines.lease-timeout': '1s' };
const ignore = () => {};

async function storageBehind(link, tables) {
  const storage = await openStorage(link.url, tables);
  onTestFinished(() => link.cut() ?? storage.close());
  return storage;
}

describePostgres('a client that freezes in the reply to a claim', () => {
  // More than loopback's buffers take.
  const BULK = `'"' || repeat('x', 8000000) || '"'`;
  const sagas = [{ sagaType: 'recorder', generation: 1, maxRows: 9, hasKeys: false, leaseTimeout: 1000 }];
  const claims = {
    deadlines: ['saga_deadlines', (storage) => storage.claimDeadlines({ sagas, maxBytes: 2 ** 30 })],
    commands: ['sagaline_outbox', (storage) => storage.claimCommands({ claim: 'c', limit: 9, sagas, renew: [] })],
    "an instance's next command": [
      'sagaline_outbox',
      (storage) => storage.claimNextCommands({ lanes: [{ ...sagas[0], sagaId: 'a' }], claim: 'c' }),
    ],
  };

  it.each(Object.keys(claims))('of %s holds no lock, and its backend is ended', async (name) => {
    const [table, claim] = claims[name];
    const db = await createDatabase();
    const on = (_note, ctx) => {
      ctx.send(Do({ note: 'do' }));
      ctx.schedule('timeout', '1ms');
    };
    await (await openRecorder(db, { on })).publish(began('a'));
    const { engine, settle } = await openLoops(db, recorderApp({ on }));
    await settle('consumer');
    await db.query(`update ${table} set data = ${BULK}`);
    const link = await freezingLink(db.url, 'reply', FILLER);
    const writers = () =>
      db.query(`select from pg_stat_activity where datname = current_database() and wait_event = 'ClientWrite'`);

    claim(await storageBehind(link, engine.storage.tables)).catch(ignore);
    await expect.poll(writers).toHaveLength(1);

    expect(await db.query(`select from ${table} for update skip locked`)).toHaveLength(1);
    await expect.poll(() => engine.storage.holdDeadlineLeases('other', ['recorder'], 1000).then(writers)).toEqual([]);
  });
});

describeServer('a transaction whose client freezes', () => {
  const statements = {
    reply: [byDialect({ postgres: `select repeat('x', 16000000)`, mysql: `select repeat('x', 15000000)` })],
    request: [native('select length($1)'), [FILLER.repeat(1000)]],
  };

  // MySQL takes half a request for a silence between calls, which only the transaction's own limit bounds.
  it.each(byDialect({ postgres: ['reply', 'request'], mysql: ['reply'] }))(
    'in a large %s loses its locks after a lease',
    async (direction) => {
      const db = await createDatabase();
      await db.query('create table accounts (id integer primary key, cents integer)');
      await db.query('insert into accounts values (1, 0)');
      const hooks = {
        on: (_note, ctx) => ctx.send(Do({ note: 'pay' })),
        run: (_note, ctx) => ctx.db.query('update accounts set cents = cents + 1'),
      };
      const { engine } = await openLoops(db, recorderApp(hooks), LEASES);
      const link = await freezingLink(db.url, direction, FILLER);
      const frozen = await storageBehind(link, engine.storage.tables);
      await frozen.holdDeadlineLeases('frozen', ['recorder'], 1000);
      const tx = await frozen.begin(600_000);
      await tx.db.query('update accounts set cents = 100');
      tx.db.query(...statements[direction]).catch(() => tx.rollback());
      await expect.poll(link.isFrozen).toBe(true);

      const healthy = await openRecorder(db, hooks, LEASES);
      await healthy.publish(began('a'));
      healthy.start();

      await expect.poll(() => db.query('select cents from accounts')).toEqual([{ cents: 1 }]);
    },
  );
});

describeServer('a statement whose handler timed out', () => {
  it('is stopped on the server', async () => {
    const db = await createDatabase();
    const { engine } = await openLoops(db, recorderApp());
    const sleeping = () =>
      db.query(
        byDialect({
          postgres: `select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`,
          mysql: `select from information_schema.processlist where db = database() and info like 'select benchmark%'`,
        }),
      );
    const tx = await engine.storage.begin(600_000);
    tx.db
      .query(byDialect({ postgres: 'select pg_sleep(100)', mysql: 'select benchmark(1e10, md5(rand()))' }))
      .catch(ignore);
    await expect.poll(sleeping).toHaveLength(1);

    await tx.rollback();

    await expect.poll(sleeping).toEqual([]);
  });
});
