import { expect, it, vi } from 'vitest';
import * as z from 'zod';
import { command, handle, SagalineError } from '../../../lib/index.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { gate, openLoops, openRecorder, outbox, range } from '../../support/engine.js';
import { began, Do, noted } from '../../support/recorder.js';

const reply = (note, ctx) => ctx.publish(noted(ctx.saga.id, `${note} done`, { id: `${ctx.saga.id}-${note}` }));

/** `count` instances have each sent a command for every note. Nothing has run them yet. */
async function sent(count, { notes = ['a'], run = reply, settings = {}, app = {} } = {}) {
  const db = await createAppDatabase();
  const on = (note, ctx) => note === 'began' && notes.forEach((each) => void ctx.send(Do({ note: each })));
  const shop = await openRecorder(db, { on, run, app, handle: { retry: { maxAttempts: 1 } } });
  await shop.publish(range(count).map((n) => began(`k${n}`)));
  const loops = await openLoops(db, shop.app, { 'saga.consumer.lease-timeout': '1h', ...settings });
  await loops.settle('consumer');
  const { storage } = loops.engine;
  return {
    ...loops,
    db,
    shop,
    storage,
    left: () => loops.step('outbox').then(() => outbox(db)),
    replies: async () =>
      (await db.query(`select id from sagaline_capture where type = 'Noted' order by seq`)).map(({ id }) => String(id)),
    claim: (claim) =>
      storage
        .claimCommands({
          claim,
          limit: count,
          renew: [],
          sagas: [{ sagaType: 'recorder', generation: 1, leaseTimeout: 3.6e6 }],
        })
        .then(({ commands }) => commands),
  };
}

describeServer('commands that never touch the database', () => {
  it('are settled together, and each starts only once the one before it in its lane is stored as done', async () => {
    const storedAtStart = [];
    async function run(note, ctx) {
      if (note === 'b') storedAtStart.push((await s.replies()).includes(`${ctx.saga.id}-a`));
      await reply(note, ctx);
    }
    const s = await sent(30, { notes: ['a', 'b'], run });
    const [together, alone] = [vi.spyOn(s.storage, 'settleTogether'), vi.spyOn(s.storage, 'settleCommand')];

    await expect.poll(s.left).toEqual([]);

    expect(storedAtStart).toEqual(Array(30).fill(true));
    expect(await s.replies()).toHaveLength(60);
    expect(Math.max(...together.mock.calls.map(([batch]) => batch.length))).toBeGreaterThan(1);
    expect(alone.mock.calls.length).toBeLessThan(30);
  });

  it("cost each other nothing when one's reply is refused", async () => {
    const runs = [];
    const s = await sent(4, { run: (note, ctx) => runs.push(ctx.saga.id) && reply(note, ctx) });
    await s.shop.publish(noted('elsewhere', 'other', { id: 'k1-a' }));

    await expect
      .poll(s.left)
      .toMatchObject([{ status: 'dead-lettered', attempts: 1, error: expect.stringContaining('"k1-a"') }]);

    expect([runs.sort(), (await s.replies()).sort()]).toEqual([
      ['k0', 'k1', 'k2', 'k3'],
      ['k0-a', 'k1-a', 'k2-a', 'k3-a'],
    ]);
  });

  it("are not held up by one whose reply waits for another's open transaction", async () => {
    const s = await sent(4);
    const producer = await s.db.client();
    await producer.query('begin');
    await s.shop.publish(noted('k1', 'a done', { id: 'k1-a' }), { tx: producer });

    await expect
      .poll(async () => (await s.left()).map((row) => String(row.saga_id)), { timeout: 20_000 })
      .toEqual(['k1']);

    await producer.query('rollback');
    await expect.poll(s.left).toEqual([]);
    expect(await s.replies()).toHaveLength(4);
  });

  it.each([true, false])('run once, at no cost, when the call is lost (it had committed: %s)', async (hasCommitted) => {
    let runs = 0;
    const s = await sent(4, { run: (_, ctx) => ++runs && ctx.publish(noted(ctx.saga.id, 'done')) });
    const { settleTogether } = s.storage;
    vi.spyOn(s.storage, 'settleTogether').mockImplementation(async (batch) => {
      if (hasCommitted) await settleTogether(batch);
      throw new SagalineError('database-unavailable', 'The reply was lost.');
    });

    await expect.poll(s.left).toEqual([]);
    await s.loops.outbox.stop();

    expect([runs, (await s.replies()).length, s.lines.filter(({ level }) => level !== 'info')]).toEqual([4, 4, []]);
  });

  it('store nothing under a claim that was lost, or a generation that was superseded', async () => {
    const s = await sent(3);
    const [lost, superseded, current] = (await s.claim('c')).map(({ seq, claim, sagaType }, n) => ({
      seq,
      claim,
      sagaType,
      generation: 1,
      events: [{ id: `e${n}`, type: 'Noted', data: '{}', metadata: '{}' }],
    }));

    const settled = await s.storage.settleTogether([
      { ...lost, claim: 'old' },
      { ...superseded, generation: 0 },
      current,
    ]);

    expect([settled, await s.replies(), (await outbox(s.db)).length]).toEqual([[current.seq], ['e2'], 2]);
  });

  it('are stored while as many as there are slots wait alone for a lock', async () => {
    const s = await sent(4, { settings: { 'commands.concurrency-limit': 2 } });
    const held = gate();
    const { settleTogether, settleCommand } = s.storage;
    const alone = vi
      .spyOn(s.storage, 'settleCommand')
      .mockImplementation((...call) => held.pass().then(() => settleCommand(...call)));
    vi.spyOn(s.storage, 'settleTogether').mockImplementation(async (batch) =>
      alone.mock.calls.length < 2 ? [] : settleTogether(batch),
    );
    await expect.poll(() => s.left().then(() => alone.mock.calls.length)).toBe(2);

    await s.shop.publish(began('late'));
    await s.settle('consumer');

    await expect
      .poll(() => s.left().then(s.replies))
      .toContain('late-a')
      .finally(held.open);
  });

  it.each([
    ['the engine', []],
    ['the engine and another group', [handle(command('Other', z.void()), () => {})]],
  ])('leave %s a connection while more than the pool holds wait alone for a lock', async (_, others) => {
    const commands = [handle(Do, ({ note }, ctx) => reply(note, ctx)), ...others];
    const s = await sent(16, { app: { commands }, settings: { 'commands.concurrency-limit': 17 } });
    const most = s.storage.handlerConnections - others.length;
    const producer = await s.db.client();
    await producer.query('begin');
    const sameIds = range(16).map((n) => noted(`k${n}`, 'a done', { id: `k${n}-a` }));
    await s.shop.publish(sameIds, { tx: producer });
    const alone = vi.spyOn(s.storage, 'settleCommand');
    try {
      await s.step('outbox');
      await expect.poll(() => alone.mock.calls.length, { timeout: 20_000 }).toBeGreaterThanOrEqual(most);

      expect(await s.claim('other')).toEqual([]);
      expect(alone).toHaveBeenCalledTimes(most);
    } finally {
      await producer.query('rollback');
    }
    await expect.poll(s.left).toEqual([]);
    expect(await s.replies()).toHaveLength(16);
  });

  it.each([4, 40])(
    'do not each wait for a database that is away when their worker stops, with %i slots',
    async (limit) => {
      let runs = 0;
      const s = await sent(40, { run: () => ++runs, settings: { 'commands.concurrency-limit': limit } });
      const held = gate();
      const away = () =>
        held.pass().then(() => Promise.reject(new SagalineError('database-unavailable', 'It is away.')));
      vi.spyOn(s.storage, 'settleTogether').mockImplementation(away);
      const alone = vi.spyOn(s.storage, 'settleCommand').mockImplementation(away);
      await expect.poll(() => s.left().then(() => runs)).toBe(40);

      const stopped = s.loops.outbox.stop();
      held.open();
      await stopped;

      expect(alone.mock.calls.filter(([, , { outcome }]) => outcome === 'done').length).toBeLessThanOrEqual(12);
    },
  );

  it.each([
    [4, 129, 136],
    [1, 1, 1],
  ])('keep their slots once too many are not stored: with a limit of %i, %i to %i run', async (limit, least, most) => {
    let runs = 0;
    const s = await sent(200, { run: () => ++runs, settings: { 'commands.concurrency-limit': limit } });
    const held = gate();
    const { settleTogether } = s.storage;
    vi.spyOn(s.storage, 'settleTogether').mockImplementation((batch) => held.pass().then(() => settleTogether(batch)));

    try {
      await expect.poll(() => s.step('outbox').then(() => runs)).toBeGreaterThanOrEqual(least);
      for (const _ of range(20)) await s.left();
      expect(runs).toBeLessThanOrEqual(most);
    } finally {
      held.open();
    }
    await expect.poll(s.left).toEqual([]);
    expect(runs).toBe(200);
  });
});
