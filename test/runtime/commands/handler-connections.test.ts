import { expect, it } from 'vitest';
import * as z from 'zod';
import { command, defineApp, event, handle, saga } from '../../../lib/index.js';
import { runWorker } from '../../../lib/runtime/worker/worker.js';
import { createAppDatabase, describeMysql, describePostgres, describeServer, native } from '../../support/database.js';
import { embeddedUrl } from '../../support/embedded.js';
import { gate, open, openLoops, outbox, range } from '../../support/engine.js';

const Job = z.object({ id: z.string() });
const Asked = event('Asked', Job);
const [Hold, Other] = [command('Hold', Job), command('Other', Job)];
const job = saga('job', { state: z.null(), sends: [Hold, Other] }).start(Asked, { sagaId: 'id' }, (_, { id }, ctx) => {
  ctx.send(id.startsWith('hold') ? Hold({ id }) : Other({ id }));
  return null;
});

/** Each command has one attempt, so one that is blamed for a wait is dead-lettered. */
const appOf = (hold, other, timeouts = {}) =>
  defineApp({
    name: 'test',
    topics: { capture: [Asked] },
    sagas: [job],
    commands: [handle(Hold, hold), handle(Other, other, timeouts)],
    migrate: ({ db }) => db.query('create table if not exists booked (id varchar(20) primary key)'),
    settings: {
      'saga.consumer': { start: 'earliest', 'polling.interval': '20ms' },
      commands: { 'concurrency-limit': 30, 'retry.max-attempts': 1 },
    },
  });
const book = ({ id }, ctx) => ctx.db.query(native('insert into booked values ($1)'), [id]);
const asked = (prefix, count) => range(count).map((n) => Asked({ id: `${prefix}${n}` }));
const booked = async (db) => (await db.query('select id from booked')).length;

async function startWorker(db, app, poolSize) {
  const settings = { 'saga.storage.pool-size': poolSize };
  const producer = await open(app, db, settings);
  const { engine, lines } = await openLoops(db, app, settings);
  const controller = new AbortController();
  const ended = runWorker(engine, controller.signal);
  return { ...producer, lines, engine, stop: () => controller.abort() ?? ended };
}

describeServer('more handlers than connections', () => {
  it.each([3, 6])('leave the engine and other groups theirs, in a pool of %i', async (poolSize) => {
    const db = await createAppDatabase();
    const [held, started, holding] = [gate(), new Set(), new Set()];
    async function hold(data, ctx) {
      started.add(data.id);
      await book(data, ctx);
      holding.add(data.id);
      await held.pass();
    }
    const other = (data, ctx) => (data.id.startsWith('plain') ? ctx.publish([]) : book(data, ctx));
    const worker = await startWorker(db, appOf(hold, other), poolSize);
    await worker.publish(asked('hold', 20));
    await expect.poll(() => started.size).toBe(20);

    await worker.publish([...asked('plain', 20), ...asked('other', 5)]);
    await expect.poll(() => booked(db)).toBe(5);
    await expect.poll(async () => (await outbox(db)).length).toBe(20);
    expect(holding.size).toBe(worker.engine.storage.handlerConnections - 1);
    expect(worker.engine.storage.handlerConnections).toBe(
      poolSize - 1 - Number(poolSize === 6 && db.url.startsWith('postgres')),
    );

    held.open();
    await expect.poll(() => outbox(db)).toEqual([]);
    await worker.stop();
    expect(await booked(db)).toBe(25);
    expect(worker.lines.filter(({ level }) => level !== 'info')).toEqual([]);
  });

  it('wait no longer than their timeout, at no cost of an attempt and with no outage', async () => {
    const db = await createAppDatabase();
    const [held, attempts] = [gate(), []];
    const other = (data, ctx) => attempts.push(ctx.attempt) && book(data, ctx);
    const worker = await startWorker(
      db,
      appOf((data, ctx) => book(data, ctx).then(held.pass), other, { timeout: '700ms' }),
      2,
    );
    await worker.publish(asked('hold', 1));
    await held.entered;

    await worker.publish(asked('other', 1));
    await expect.poll(() => attempts.length).toBeGreaterThan(2);
    expect(await db.query(`select attempts, interruptions, error from sagaline_outbox where type = 'Other'`)).toEqual([
      { attempts: 0, interruptions: 0, error: null },
    ]);
    held.open();
    await expect.poll(() => booked(db)).toBe(2);
    await worker.stop();

    expect(new Set(attempts)).toEqual(new Set([1]));
    const warnings = worker.lines.filter(({ level }) => level !== 'info').map((line) => line.msg ?? line.message);
    expect([...new Set(warnings)]).toEqual([expect.stringContaining('got no connection')]);
  });

  async function expectAllDone(database, poolSize) {
    const done = new Set();
    async function work(data, ctx) {
      await Promise.all([book(data, ctx), ctx.readStream('s')]);
      done.add(data.id);
    }
    const app = await open(
      appOf(work, ({ id }) => done.add(id)),
      database,
      { 'saga.storage.pool-size': poolSize },
    );
    await app.publish([...asked('hold', 20), ...asked('plain', 20)]);
    await app.drain();
    expect(done.size).toBe(40);
  }

  it.each([1, 2])('all finish in a pool of %i', async (poolSize) => {
    const db = await createAppDatabase();
    await expectAllDone(db, poolSize);
    expect([await booked(db), await outbox(db)]).toEqual([20, []]);
  });

  describePostgres('on the embedded database', () => {
    it('all finish', () => expectAllDone(embeddedUrl(), 10));
  });

  describeMysql('with connectionLimit in the URL', () => {
    it('keep to that', async () => {
      const { url } = await createAppDatabase();
      const { engine } = await openLoops(`${url}?connectionLimit=3`, appOf(book, book), {
        'saga.storage.pool-size': 20,
      });
      expect(engine.storage.connections).toBe(3);
    });
  });
});
