import { expect, it } from 'vitest';
import * as z from 'zod';
import { partitionOf } from '../../../lib/delivery/partition.js';
import { defineApp, event, saga } from '../../../lib/index.js';
import { Retention } from '../../../lib/runtime/retention/retention.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, range, skips, undelivered } from '../../support/engine.js';

const Step = event('Step', z.object({ id: z.string(), note: z.string() }));
const Hook = event('Hook', z.object({ payment: z.union([z.string(), z.number()]), note: z.string() }));
const step = (id, note) => Step({ id, note });
const hook = (payment, note) => Hook({ payment, note });

async function setUp(settings = {}) {
  const see = (state, { note }, ctx) => {
    const [verb, value] = note.split(' ');
    if (verb === 'flaky' && ctx.attempt < 3) throw new Error('not yet');
    if (verb === 'claim' || verb === 'flaky') ctx.associate('payment', value);
    if (verb === 'schedule') ctx.schedule('timeout', '1h');
    if (verb === 'end') ctx.end();
    return [...(state ?? []), note];
  };
  const by = { by: { payment: 'payment' } };
  const order = saga('order', { state: z.array(z.string()), keys: ['payment'], deadlines: { timeout: z.void() } })
    .start(Step, { sagaId: 'id', restart: true }, see)
    .on(Hook, by, see)
    .afterEnd(Hook, by, see)
    .onDeadline('timeout', (state) => [...state, 'timeout']);
  const consumer = {
    start: 'earliest',
    'polling.interval': '20ms',
    'error-handler': 'dead-letter-key',
    retry: { 'max-attempts': 3, 'initial-delay': '10ms' },
  };
  const app = defineApp({
    name: 'shop',
    topics: { capture: [Step, Hook] },
    sagas: [order],
    settings: { 'saga.consumer': { ...consumer, ...settings }, 'saga.deadlines.polling.interval': '20ms' },
  });
  const db = await createAppDatabase();
  const shop = await open(app, db);
  const deliver = (...events) => shop.publish(events).then(() => shop.drain());
  return { db, app, shop, deliver, seen: async (id) => (await shop.find(order, id))?.state };
}

describeServer('second keys', () => {
  it('find an instance, active or ended, by a number or a string', async () => {
    const { deliver, seen } = await setUp();
    await deliver(step('a', 'claim 7'));
    await deliver(hook(7, 'one'), step('a', 'end'), hook('7', 'late'));
    expect(await seen('a')).toEqual(['claim 7', 'one', 'end', 'late']);
  });

  it('hold events for a key that is not known yet, and release them in order without waiting for the timeout', async () => {
    const { db, shop, seen } = await setUp({ 'start-timeout': '1h', 'polling.batch-size': 4 });
    shop.run();
    await shop.publish(range(10).map((n) => hook('p', `${n}`)));
    await expect.poll(() => undelivered(db)).toHaveLength(10);
    expect((await undelivered(db))[0]).toMatchObject({ saga_id: null, status: 'failed', reason: 'awaiting-start' });

    await shop.publish([step('a', 'claim p'), ...range(10).map((n) => hook('p', `${n + 10}`))]);

    await expect.poll(() => seen('a')).toEqual(['claim p', ...range(20).map(String)]);
  });

  it('drop a held event after start-timeout, but not while the claim is still being retried', async () => {
    const { db, deliver, seen } = await setUp({ 'start-timeout': '10ms', retry: { 'initial-delay': '100ms' } });
    await deliver(hook('p', 'early'), hook('nobody', 'lost'), step('a', 'flaky p'));
    expect(await seen('a')).toEqual(['flaky p', 'early']);
    expect(await skips(db)).toEqual(['start-timeout']);
  });

  it.each([true, false])('fail a second claim, made in the same page: %s', async (together) => {
    const { db, deliver, seen } = await setUp();
    if (!together) await deliver(step('a', 'claim p'));
    await deliver(step('a', 'claim p'), step('b', 'claim p'), step('c', 'claim q'));
    expect([await seen('b'), await seen('c')]).toEqual([undefined, ['claim q']]);
    expect(await undelivered(db)).toMatchObject([
      { saga_id: 'b', attempts: 3, error: expect.stringContaining('"p" already belongs to the instance "a"') },
    ]);
  });

  it('are freed by a restart and by retention', async () => {
    const { db, app, deliver, seen } = await setUp();
    await deliver(step('a', 'claim p'), step('a', 'end'), step('old', 'claim q'), step('old', 'end'));
    await db.query(`update saga_instances set ended_at = now() - interval '31 days' where saga_id = 'old'`);
    await new Retention((await openLoops(db, app)).engine).step(['order']);

    await deliver(step('a', 'again'), hook('p', 'for b'), step('b', 'claim p'), step('b', 'claim q'));

    expect([await seen('a'), await seen('b')]).toEqual([['again'], ['claim p', 'claim q', 'for b']]);
  });

  it("keep a deadline from overtaking an event that another worker's partition has yet to read", async () => {
    const { db, app, shop, deliver, seen } = await setUp({ partitions: 2 });
    const [id, payment] = [
      range(20).find((n) => partitionOf(`${n}`, 2) === 0),
      range(20).find((n) => partitionOf(`payment ${n}`, 2) === 1),
    ];
    await deliver(step(`${id}`, `claim ${payment}`), step(`${id}`, 'schedule'));
    await db.query(
      `insert into sagaline_workers (saga_type, worker, joined_at, expires_at) values ('order', 'absent', now(), now() + interval '1 hour')`,
    );
    await shop.publish(hook(payment, 'paid'));
    await db.query('update saga_deadlines set due_at = now(), check_at = now()');
    const { settle, loops } = await openLoops(db, app);

    await settle('consumer');
    await settle('deadlines');

    expect(await db.query('select waits_for from saga_deadlines')).toEqual([{ waits_for: 'barrier' }]);
    await db.query(`delete from sagaline_workers where worker = 'absent'`);
    await Promise.all([loops.consumer.stop(), loops.deadlines.stop()]);
    await shop.drain();
    expect((await seen(id)).slice(2)).toEqual(['paid', 'timeout']);
  });

  it('deliver each event once and in order across three workers, whichever comes first', async () => {
    const { db, app, shop, seen } = await setUp({ 'start-timeout': '1h', 'polling.batch-size': 20 });
    for (const _ of range(3)) (await open(app, db)).run();
    await expect.poll(() => db.query('select distinct owner from sagaline_partitions')).toHaveLength(3);

    for (const round of range(6)) {
      await shop.publish(
        range(60).flatMap((id) => [hook(id, `${round}`), ...(id % 6 === round ? [step(`${id}`, `claim ${id}`)] : [])]),
      );
    }

    await shop.drain();
    for (const id of range(60)) expect(await seen(id)).toEqual([`claim ${id}`, ...range(6).map(String)]);
  });
});
