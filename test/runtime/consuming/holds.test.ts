import { expect, it } from 'vitest';
import * as z from 'zod';
import { localControl } from '../../../lib/control/local.js';
import { command, defineApp, event, handle, NonRetryableError, saga } from '../../../lib/index.js';
import { scenario } from '../../../lib/testing/index.js';
import { createAppDatabase, describeServer, fromSql } from '../../support/database.js';
import { open, openLoops, openRecorder, range, skips, undelivered } from '../../support/engine.js';
import { noted } from '../../support/recorder.js';

const Step = event('Step', z.object({ id: z.string(), note: z.string() }));
const Opened = event('Opened', z.object({ id: z.string() }));
const Paid = event('Paid', z.object({ payment: z.string() }));
const Charge = command('Charge', z.object({ id: z.string() }));

/** Each of an instance's steps, its deadline and its command fail while `world.isBroken`. */
function bookings(consumer = {}) {
  const world = { isBroken: true };
  const mayFail = () => {
    if (world.isBroken) throw new Error('not yet');
  };
  const booking = saga('booking', {
    state: z.array(z.string()),
    keys: ['payment'],
    sends: [Charge],
    deadlines: { remind: z.boolean() },
  })
    .start(Step, { sagaId: 'id' }, (state = [], { id, note }, ctx) => {
      if (note === 'fail') mayFail();
      if (note.startsWith('schedule')) ctx.schedule('remind', 0, { data: note.endsWith('claim') });
      if (note === 'charge') ctx.send(Charge({ id }));
      return state;
    })
    .on(Opened, { sagaId: 'id' }, (state, _, ctx) => {
      ctx.associate('payment', 'p');
      return state;
    })
    .on(Paid, { by: { payment: 'payment' } }, (state) => [...state, 'paid'])
    .onDeadline('remind', (state, claims, ctx) => {
      mayFail();
      if (claims) ctx.associate('payment', 'p');
      return state;
    });
  const charge = handle(Charge, async ({ id }, ctx) => {
    if (world.isBroken) throw new NonRetryableError('not yet');
    await ctx.publish(Opened({ id }));
  });
  const app = defineApp({
    name: 'hotel',
    topics: { capture: [Step, Opened, Paid] },
    sagas: [booking],
    commands: [charge],
    settings: {
      'saga.consumer': {
        start: 'earliest',
        'polling.interval': '20ms',
        'start-timeout': '20ms',
        'error-handler': 'dead-letter-key',
        retry: { 'max-attempts': 1 },
        ...consumer,
      },
      'saga.deadlines.polling.interval': '20ms',
    },
  });
  return { app, booking, world };
}

async function setUp(consumer?) {
  const { app, booking, world } = bookings(consumer);
  const db = await createAppDatabase();
  const hotel = await open(app, db);
  const control = localControl((await openLoops(db, app)).engine);
  return { db, hotel, world, booking, call: (name, input) => control.call(name, input, 'ann') };
}

const step = (note) => Step({ id: 'b', note });
const paid = Paid({ payment: 'p' }, { id: 'paid' });

describeServer('a hold on a second key', () => {
  it('lasts while the claim waits behind a deadline that is being retried, and says so', async () => {
    const { db, hotel, world, booking, call } = await setUp({
      retry: { 'max-attempts': 1000, 'initial-delay': '50ms', 'max-delay': '50ms' },
    });
    hotel.run();
    await hotel.publish(step('schedule'));
    await expect.poll(() => undelivered(db)).toMatchObject([{ reason: 'handler-error' }]);

    await hotel.publish([Opened({ id: 'b' }), paid]);

    const explain = async () => JSON.stringify(await call('explain', { id: 'paid' }));
    await expect.poll(explain, { timeout: 10_000 }).toMatch(/kept past start-timeout because the undelivered message/);
    world.isBroken = false;
    await hotel.drain();
    expect((await hotel.find(booking, 'b')).state).toEqual(['paid']);
    expect(await skips(db)).toEqual([]);
  });

  it.each([
    ['a dead-lettered event ahead of the claim', [step('fail'), Opened({ id: 'b' })], 'retry'],
    ['a dead-lettered deadline that makes the claim', [step('schedule claim')], 'retry'],
    ['a dead-lettered command whose reply makes the claim', [step('charge')], 'retryCommands'],
  ])('lasts behind %s, and drain does not wait for it', async (_, events, mend) => {
    const { db, hotel, world, booking, call } = await setUp();
    await hotel.publish(events);
    await hotel.drain();

    await hotel.publish(paid);
    const { blocked } = await hotel.drain();

    expect(blocked).toHaveLength(1);
    expect(await skips(db)).toEqual([]);
    world.isBroken = false;
    await call(mend, mend === 'retry' ? { type: 'booking' } : { sagaType: 'booking' });
    await hotel.drain();
    expect((await hotel.find(booking, 'b')).state).toEqual(['paid']);
  });

  it('ends once the earlier work is done and has claimed nothing', async () => {
    const { db, hotel, world, call } = await setUp();
    await hotel.publish([step('fail'), paid]);
    await hotel.drain();
    expect(await skips(db)).toEqual([]);

    world.isBroken = false;
    await call('retry', { type: 'booking' });
    await hotel.drain();

    expect(await skips(db)).toEqual(['start-timeout']);
  });

  it('ends when more are kept than a page takes, behind an event that is itself held', async () => {
    const { db, hotel } = await setUp({ partitions: 1, 'polling.batch-size': 2 });
    const orphans = range(8).map((n) => Paid({ payment: `${n}` }));
    await hotel.publish([...orphans, Opened({ id: 'nobody' })]);

    await hotel.drain();

    expect(await skips(db)).toHaveLength(9);
  });
});

describeServer('a hold for a start', () => {
  it('lasts while a start whose id cannot be read is undelivered', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer': { 'start-timeout': '20ms', 'error-handler': 'dead-letter-key' } };
    const before = await openRecorder(db, {}, settings);
    await fromSql(db, 'sagaline_append', 's', 'Opened', '{"note": "opened"}');
    await before.publish(noted('a', 'early'));

    await before.drain();

    expect(await skips(db)).toEqual([]);
    expect((await undelivered(db)).map(({ error }) => error)).toContainEqual(
      expect.stringMatching(/undelivered message Opened .* could be its start/),
    );
    const mended = await openRecorder(db, { sagaId: ({ id = 'a' }) => id }, settings);
    await localControl((await openLoops(db, mended.app, settings)).engine).call('retry', { type: 'recorder' }, 'ann');
    await mended.drain();
    expect(await mended.seen('a')).toEqual(['opened', 'early']);
  });
});

it('a scenario keeps a hold on a second key behind a dead letter too', async () => {
  const s = scenario(bookings().app);
  await s.deliver(step('charge'));
  await s.failCommand(Charge, new Error('down'));
  await s.deliver(paid);

  await s.advance('1h');

  expect(s.undelivered()).toMatchObject([{ type: 'Paid', reason: 'awaiting-start' }]);
});
