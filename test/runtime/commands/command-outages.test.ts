import { expect, it, vi } from 'vitest';
import { NonRetryableError, SagalineError } from '../../../lib/index.js';
import {
  byDialect,
  createAppDatabase,
  describeMysql,
  describePostgres,
  describeServer,
  native,
} from '../../support/database.js';
import { gate, openLoops, openRecorder, outbox } from '../../support/engine.js';
import { began, Do } from '../../support/recorder.js';

const on = (note, ctx) => note === 'began' && ctx.send(Do({ note: 'a' }));
const book = (ctx) => ctx.db.query(native('insert into booked values ($1)'), [ctx.attempt]);

/** One command, which has two attempts. `calls` lists the attempt that each run was given. */
async function sendOne(handler, hooks = {}) {
  const db = await createAppDatabase();
  await db.query('create table booked (attempt int)');
  const calls = [];
  const run = (_, ctx) => calls.push(ctx.attempt) && handler(ctx, calls.length);
  const app = await openRecorder(db, { on, run, handle: { retry: { maxAttempts: 2 } }, ...hooks });
  await app.publish(began('k'));
  return { db, app, calls };
}

/** Runs a worker, sparing it the waits between runs, until the command is dead-lettered. */
async function untilDeadLetter({ db, app }) {
  app.start();
  const hurry = () => db.query(`update sagaline_outbox set due_at = now() where claim is null and due_at > now()`);
  await expect
    .poll(() => hurry().then(() => outbox(db)), { timeout: 20_000 })
    .toMatchObject([{ status: 'dead-lettered' }]);
  return (await outbox(db))[0];
}

const raise = (code) => `do $$ begin raise exception 'raised' using errcode = '${code}'; end $$`;
const endOwnConnection = byDialect({
  postgres: (ctx) => ctx.db.query('select pg_terminate_backend(pg_backend_pid())'),
  mysql: (ctx) => ctx.db.query('call end_connection()'),
});
const allowEnding = byDialect({
  postgres: async () => {},
  mysql: (db) => db.query('create procedure end_connection() kill connection_id()'),
});

/** Has the database refuse one kind of write to a table. */
const refuse = byDialect({
  postgres: (db, when, table, { postgres }) =>
    db.runScript(`create function refuse() returns trigger language plpgsql as $$ begin raise exception 'refused' using errcode = '${postgres}'; end $$;
      create trigger refuse before ${when} on ${table} for each row execute function refuse()`),
  mysql: (db, when, table, { mysql }) =>
    db.query(
      `create trigger refuse before ${when} on ${table} for each row signal sqlstate '45000' set mysql_errno = ${mysql}, message_text = 'refused'`,
    ),
});
const FULL = { postgres: '53100', mysql: 1021 };
const DEADLOCK = { postgres: '40P01', mysql: 1213 };
const TIMEOUT = { postgres: '57014', mysql: 1205 };
const CONSTRAINT = { postgres: '23514', mysql: 1644 };

describePostgres("a handler's error that looks like an outage", () => {
  it.each([
    ['set transaction read only', /read-only transaction/],
    [raise('53100'), /raised/],
    [raise('57P01'), /raised/],
    [raise('58030'), /raised/],
  ])('costs an attempt each time: %s', async (sql, error) => {
    const sent = await sendOne((ctx) => ctx.db.query(sql));
    expect(await untilDeadLetter(sent)).toMatchObject({ attempts: 2, error: expect.stringMatching(error) });
    expect(sent.calls).toEqual([1, 2]);
  });

  it('costs an attempt when it comes at the commit', async () => {
    const sent = await sendOne(book);
    await sent.db.runScript(`create function refuse() returns trigger language plpgsql as $$ begin raise exception 'at commit' using errcode = '53100'; end $$;
      create constraint trigger refuse after insert on booked initially deferred for each row execute function refuse()`);
    expect(await untilDeadLetter(sent)).toMatchObject({ attempts: 2, error: expect.stringContaining('at commit') });
    expect(sent.calls).toEqual([1, 2]);
  });

  it('costs nothing when it may be a failover: a read-only error that the handler did not ask for', async () => {
    const { db, app } = await sendOne((ctx, call) => (call === 1 ? ctx.db.query(raise('25006')) : book(ctx)));
    await app.drain();
    expect(await db.query('select * from booked')).toEqual([{ attempt: 1 }]);
  });

  it("uses up the attempts of a handler that sits until its transaction's timeout", async () => {
    const sent = await sendOne(async (ctx) => {
      const { rows } = await ctx.db.query(
        `select pg_backend_pid() as pid, set_config('idle_in_transaction_session_timeout', '1', true)`,
      );
      while ((await sent.db.query('select from pg_stat_activity where pid = $1', [rows[0].pid])).length > 0);
    });
    expect(await untilDeadLetter(sent)).toMatchObject({ attempts: 2 });
  });
});

describeMysql("a handler's error that looks like an outage", () => {
  it.each([
    [1021, [1, 2]],
    [1114, [1, 2]],
    [1053, [1, 1, 1, 1, 2]],
    [1836, [1, 1, 1, 1, 2]],
  ])('uses up its attempts: error %i', async (mysql, calls) => {
    const sent = await sendOne(book);
    await refuse(sent.db, 'insert', 'booked', { mysql });
    expect(await untilDeadLetter(sent)).toMatchObject({ attempts: 2, error: expect.stringContaining('refused') });
    expect(sent.calls).toEqual(calls);
  });
});

describeServer('a command that loses the database', () => {
  it('uses up its attempts if it ends its own connection each time', async () => {
    const sent = await sendOne(endOwnConnection);
    await allowEnding(sent.db);
    expect(await untilDeadLetter(sent)).toMatchObject({
      attempts: 2,
      error: expect.stringContaining('database works'),
    });
    expect(sent.calls).toEqual([1, 1, 1, 1, 2]);
  });

  it('pays nothing for a cut connection, has it on record, and takes effect once', async () => {
    const again = gate();
    const { db, app } = await sendOne((ctx, call) =>
      book(ctx).then(() => (call === 1 ? endOwnConnection(ctx) : again.pass())),
    );
    await allowEnding(db);
    const drained = app.drain();
    await again.entered;
    const during = await outbox(db);
    again.open();
    await drained;
    expect(during).toMatchObject([{ attempts: 0, error: expect.stringContaining('unavailable') }]);
    expect(await db.query('select * from booked')).toEqual([{ attempt: 1 }]);
  });

  it('waits longer each time, whichever worker runs it, and never pays for a transaction that cannot begin', async () => {
    const { db, app } = await sendOne(book);
    const delays = [];
    for (let run = 0; run < 5; run++) {
      const { engine, settle, step, loops } = await openLoops(db, app.app);
      await settle('consumer');
      await db.query('update sagaline_outbox set due_at = now()');
      vi.spyOn(engine.storage, 'begin').mockRejectedValue(new SagalineError('database-unavailable', 'no connections'));
      const settled = vi.spyOn(engine.storage, 'settleCommand');
      await expect.poll(() => step('outbox').then(() => settled.mock.settledResults[0]?.type)).toBe('fulfilled');
      await Promise.all([loops.outbox.stop(), loops.consumer.stop()]);
      delays.push(settled.mock.calls[0][2].delay);
    }
    expect(delays).toEqual([250, 500, 1000, 2000, 4000]);
    expect(await outbox(db)).toMatchObject([{ status: 'pending', attempts: 0, error: 'no connections' }]);
  });

  it("pays nothing for a refused statement while the engine's own write fails too", async () => {
    const { db, app } = await sendOne(book);
    await refuse(db, 'insert', 'booked', FULL);
    const { engine, settle } = await openLoops(db, app.app);
    await settle('consumer');
    vi.spyOn(engine.storage, 'recordCommandAttempt').mockRejectedValue(
      new SagalineError('database-unavailable', 'full'),
    );
    await settle('outbox');
    await expect.poll(() => outbox(db)).toMatchObject([{ attempts: 0, error: expect.stringContaining('refused') }]);
  });
});

describeServer('an outcome that the database always refuses', () => {
  it.each([
    ['a full disk', FULL],
    ['a timeout', TIMEOUT],
  ])('costs no attempt of a command that succeeded and whose removal meets %s', async (_, code) => {
    const { db, app, calls } = await sendOne(book);
    await refuse(db, 'delete', 'sagaline_outbox', code);
    app.start();

    await expect.poll(() => calls.length).toBeGreaterThan(2);

    expect(await outbox(db)).toMatchObject([
      { status: 'pending', attempts: 0, error: expect.stringContaining('refused') },
    ]);
    expect(await db.query('select * from booked')).toEqual([]);
  });

  it('uses up the attempts of a command whose removal always meets a deadlock', async () => {
    const sent = await sendOne(book);
    await refuse(sent.db, 'delete', 'sagaline_outbox', DEADLOCK);
    expect(await untilDeadLetter(sent)).toMatchObject({ attempts: 2, error: expect.stringContaining('refused') });
    expect(await sent.db.query('select * from booked')).toEqual([]);
  });

  it.each([
    ['a full disk', FULL],
    ['a constraint', CONSTRAINT],
  ])('dead-letters a command whose saga cannot be told because of %s', async (_, code) => {
    const sent = await sendOne(() => Promise.reject(new NonRetryableError('declined')), { compensates: true });
    await refuse(sent.db, 'insert', 'sagaline_undelivered', code);
    expect(await untilDeadLetter(sent)).toMatchObject({
      attempts: 1,
      error: expect.stringMatching(/declined.*refused/),
    });
    expect(sent.calls).toEqual([1]);
  });
});
