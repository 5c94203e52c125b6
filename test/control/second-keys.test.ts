import { expect, it } from 'vitest';
import * as z from 'zod';
import { viewInstance } from '../../lib/cli/views.js';
import { localControl } from '../../lib/control/local.js';
import { defineApp, event, NonRetryableError, saga } from '../../lib/index.js';
import { createDatabase, describeServer } from '../support/database.js';
import { open, openLoops } from '../support/engine.js';

const Step = event('Step', z.object({ id: z.string(), note: z.string() }));
const Hook = event('Hook', z.object({ payment: z.string(), note: z.string() }));
const step = (id, note) => Step({ id, note }, { id: `${id} ${note}` });
const hook = (payment, note) => Hook({ payment, note }, { id: note });
const payment = (value) => ({ name: 'payment', value });

async function setUp(settings = {}) {
  const world = { isBroken: true };
  const see = (state, { note }, ctx) => {
    const [verb, value] = note.split(' ');
    if (verb === 'fragile' && world.isBroken) throw new NonRetryableError('broken');
    if (verb === 'claim') ctx.associate('payment', value);
    if (verb === 'schedule') ctx.schedule('timeout', 0);
    return [...(state ?? []), note];
  };
  const by = { by: { payment: 'payment' } };
  const order = saga('order', { state: z.array(z.string()), keys: ['payment'], deadlines: { timeout: z.void() } })
    .start(Step, { sagaId: 'id' }, see)
    .on(Hook, by, see)
    .afterEnd(Hook, by, see)
    .onDeadline('timeout', (state) => [...state, 'timeout']);
  const consumer = { 'polling.interval': '20ms', 'error-handler': 'dead-letter-key', 'retry.max-attempts': 1 };
  const app = defineApp({
    name: 'shop',
    topics: { capture: [Step, Hook] },
    sagas: [order],
    settings: { 'saga.consumer': { ...consumer, 'start-timeout': '1h', ...settings } },
  });
  const db = await createDatabase();
  const shop = await open(app, db);
  const { engine, settle } = await openLoops(db, app);
  const control = localControl(engine);
  const call = (name, input) => control.call(name, input, 'ann');
  const act = (name, input = {}) => call(name, { type: 'order', ...input });
  return {
    world,
    act,
    settle,
    publish: (...events) => shop.publish(events),
    deliver: (...events) => shop.publish(events).then(() => settle('consumer')),
    fate: async (id) => (await call('explain', { id })).sagas[0],
    seen: async (id) => (await shop.find(order, id))?.state,
    /** Gives instance `id` the key, as if its commit had just been made and the key's queue were yet to move. */
    grant: (id, value) =>
      db.query(`insert into sagaline_second_keys values ('order', $1, $2)`, [`payment ${value}`, id]),
    until: (read) => expect.poll(() => settle('consumer').then(read)),
  };
}

describeServer('operating a saga with second keys', () => {
  it('finds an instance by key, and shows its keys and the step that associated each', async () => {
    const { act, deliver } = await setUp();
    await deliver(step('a', 'claim q'), step('a', 'claim p'), step('b', 'claim r'));
    const ids = async (filter) => (await act('instances', { key: 'payment', ...filter })).items.map(({ id }) => id);

    expect([await ids({ value: 'p' }), await ids({ value: 'x' })]).toEqual([['a'], []]);
    expect(await ids({ value: 'p', status: 'ended' })).toEqual([]);
    await expect(ids({ key: 'paymnt', value: 'p' })).rejects.toThrow('Did you mean "payment"');
    await expect(ids({})).rejects.toThrow('Give it a "value"');
    await expect(act('instance', { id: 'r' })).rejects.toThrow('"b" has the payment key "r"');
    const shown = await act('instance', { id: 'a' });
    expect(shown.keys).toEqual([payment('p'), payment('q')]);
    expect(shown.history.map(({ associated }) => associated)).toEqual([[payment('q')], [payment('p')]]);
    expect(viewInstance(shown).join('\n')).toMatch(/Keys\n {2}payment=p\n.*associated payment=q/s);
  });

  it('follows an event from unread, through held, to the instance that applied it', async () => {
    const { act, publish, deliver, fate, until } = await setUp();
    await publish(hook('p', 'one'), hook('p', 'two'));
    expect(await fate('one')).toMatchObject({ fate: 'unread', sagaId: null, secondKey: payment('p') });

    await deliver();
    const held = { fate: 'held', explanation: expect.stringContaining('associates the payment key "p"') };
    expect([await fate('one'), await fate('two')]).toMatchObject([held, held]);
    expect((await act('undelivered')).items[0]).toMatchObject({ sagaId: null, secondKey: payment('p') });

    await deliver(step('a', 'claim p'));
    await until(() => fate('two')).toMatchObject({ fate: 'applied', sagaId: 'a', secondKey: payment('p') });
  });

  it("counts what is yet to be handed over as the instance's, for its deadline and for terminate", async () => {
    const { act, deliver, fate, grant, settle } = await setUp();
    await deliver(step('a', 'schedule'), hook('p', 'early'), hook('other', 'stays'));
    await grant('a', 'p');
    await expect
      .poll(async () => {
        await settle('deadlines');
        return (await act('instance', { id: 'a' })).deadlines[0].waitsFor;
      })
      .toBe('undelivered');

    expect((await act('undelivered', { sagaId: 'a' })).items).toMatchObject([{ messageId: 'early' }]);
    expect(await fate('early')).toMatchObject({
      fate: 'waiting',
      explanation: expect.stringContaining('handed to "a"'),
    });
    expect((await act('terminate', { sagaId: 'a', reason: 'test' })).dropped.messages).toBe(1);
    expect((await act('undelivered')).items).toMatchObject([{ messageId: 'stays' }]);
  });

  it('skips a held event, and redelivers it behind those that wait for its key', async () => {
    const { act, deliver, seen, until } = await setUp();
    await deliver(hook('p', 'one'), hook('p', 'two'));

    await act('skip', { messageId: 'one', reason: 'test' });
    await until(async () => (await act('undelivered')).items).toMatchObject([{ reason: 'awaiting-start' }]);
    await act('redeliver', { messageId: 'one' });
    await deliver(step('a', 'claim p'));

    await until(() => seen('a')).toEqual(['claim p', 'two', 'one']);
  });

  it('names the key that no instance took in time, and redelivers to the one that has it now', async () => {
    const { act, deliver, fate, seen, until } = await setUp({ 'start-timeout': '1ms' });
    await deliver(hook('p', 'early'));
    await until(async () => (await fate('early')).explanation).toContain('no instance associated the payment key "p"');
    await deliver(step('a', 'claim p'));

    expect(await act('redeliver', { messageId: 'early' })).toMatchObject({ sagaId: 'a' });

    await until(() => seen('a')).toEqual(['claim p', 'early']);
  });

  it('previews a keyed event as applied, and the claim of a taken key as failing', async () => {
    const { act, deliver, world, until } = await setUp();
    await deliver(step('a', 'claim p'), step('c', 'claim q'));
    await deliver(hook('p', 'fragile'), step('b', 'claim q'));
    await until(async () => (await act('undelivered', { status: 'dead-lettered' })).items).toHaveLength(2);
    world.isBroken = false;

    const { preview } = await act('retry', { dryRun: true });

    expect(preview).toMatchObject([
      { sagaId: 'a', outcome: 'applied' },
      { sagaId: 'b', outcome: 'failed', explanation: expect.stringContaining('belongs to the instance "c"') },
    ]);
  });
});
