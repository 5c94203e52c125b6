import { expect, it, vi } from 'vitest';
import * as z from 'zod';
import { command, defineApp, event, handle, NonRetryableError, saga } from '../../../lib/index.js';
import { readDueWork } from '../../../lib/runtime/on-demand/due-work.js';
import { UNREAD_SAMPLE } from '../../../lib/storage/port/agenda.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { gate, open, openLoops, range, undelivered } from '../../support/engine.js';

const Step = event('Step', z.object({ id: z.string(), note: z.string() }));
const Hook = event('Hook', z.object({ payment: z.string(), note: z.string() }));
const Other = event('Other', z.object({}));
const Pay = command('Pay', z.object({ note: z.string() }));
const HOUR = 3_600_000;

async function setUp(settings = {}, onPay = (_note: string): unknown => undefined) {
  const see = (_state, { note }, ctx) => {
    if (note === 'stumble') throw new Error('Not yet');
    if (note.includes('pay')) ctx.send(Pay({ note }));
    if (note.includes('soon')) for (const key of [1, 2]) ctx.schedule('timeout', `${key}ms`, { key });
    if (note.includes('far')) ctx.schedule('timeout', '5h');
    return note;
  };
  const order = saga('order', { state: z.string(), keys: ['payment'], sends: [Pay], deadlines: { timeout: z.void() } })
    .start(Step, { sagaId: 'id' }, see)
    .on(Hook, { by: { payment: 'payment' } }, see)
    .onDeadline('timeout', () => 'timeout');
  const retry = { 'initial-delay': '2h', 'max-delay': '2h' };
  const app = defineApp({
    name: 'shop',
    topics: { capture: [Step, Hook, Other] },
    sagas: [order],
    commands: [handle(Pay, ({ note }) => onPay(note))],
    settings: { 'saga.consumer': { start: 'earliest', retry, ...settings }, 'saga.deadlines.polling.interval': '1ms' },
  });
  const db = await createAppDatabase();
  const [shop, hands] = [await open(app, db), await openLoops(db, app)];
  return {
    db,
    shop,
    ...hands,
    deliver: (...events) => shop.publish(events).then(() => hands.settle('consumer')),
    /** In whole hours from now: for the poller, and for the deadlines function. */
    async due() {
      const { pollers, deadlines, agenda } = await readDueWork(hands.engine);
      return [pollers.get('order'), deadlines].map((at) => Math.max(0, Math.round((at - agenda.now) / HOUR)));
    },
  };
}

const waitsFor = async (db) =>
  (await db.query('select waits_for from saga_deadlines order by due_at')).map((row) => row.waits_for);

describeServer('what is due', () => {
  it("counts the events that a running type handles, and other types' only when many or before a deadline", async () => {
    const { db, shop, engine, deliver, due } = await setUp();
    expect(await due()).toEqual([Infinity, Infinity]);
    await shop.publish(Step({ id: 'a', note: 'far' }));
    expect(await due()).toEqual([0, Infinity]);
    await deliver();
    expect(await due()).toEqual([Infinity, 5]);
    await shop.publish(Other({}));
    expect(await due()).toEqual([5, 5]);
    await shop.publish(range(UNREAD_SAMPLE).map(() => Other({})));
    expect(await due()).toEqual([0, 5]);
    await engine.storage.setPaused('order', true);
    expect(await due()).toEqual([Infinity, Infinity]);

    const tx = await db.client();
    await tx.query('begin');
    expect(await engine.storage.isPublishing()).toBe(false);
    await shop.publish(Other({}), { tx });
    expect(await engine.storage.isPublishing()).toBe(true);
    await tx.query('rollback');
    expect(await engine.storage.isPublishing()).toBe(false);
  });

  it('leaves out deadlines behind a command, and commands that are paused or dead-lettered', async () => {
    const running = gate();
    const { db, engine, deliver, due, step, settle } = await setUp({}, async () => {
      await running.pass();
      throw new NonRetryableError('No');
    });
    const { storage } = engine;
    await deliver(Step({ id: 'a', note: 'pay soon' }));
    await storage.pauseGroup('Pay');
    await expect.poll(() => step('deadlines').then(() => waitsFor(db))).toEqual(['commands', 'commands']);
    expect(await due()).toEqual([Infinity, Infinity]);
    await storage.resumeGroup('Pay');
    expect(await due()).toEqual([Infinity, 0]);

    await storage.wakeCommands({ sagas: [{ sagaType: 'order', timeout: 1000 }], limit: 1 });
    await storage.holdSlot({ name: 'job', worker: 'one', timeout: HOUR, isNew: true });
    await db.query(`update sagaline_outbox set due_at = '2999-01-01', woken_until = '2999-01-01'`);
    const woken = { heldSlots: ['job'], hasRunningCommand: false, sagas: [{ commands: [{ isWoken: true }] }] };
    expect((await readDueWork(engine)).agenda).toMatchObject(woken);
    await db.query('update sagaline_outbox set due_at = sent_at');
    await storage.postponeGroup('Pay', 3 * HOUR);
    expect(await due()).toEqual([Infinity, 3]);

    await storage.resumeGroup('Pay');
    const unclaimed = (await readDueWork(engine)).agenda;
    await settle('outbox');
    await running.entered;
    expect((await readDueWork(engine)).agenda.hasRunningCommand).toBe(true);

    // The claim comes between the agenda and the reading of its group, which then has no room.
    await storage.pauseGroup('Pay');
    vi.spyOn(storage, 'readAgenda').mockResolvedValueOnce(unclaimed);
    expect(await readDueWork(engine)).toMatchObject({ deadlines: Infinity, agenda: { hasRunningCommand: true } });
    await storage.resumeGroup('Pay');
    running.open();
    await expect.poll(due).toEqual([Infinity, Infinity]);
    await db.query('delete from sagaline_outbox');
    expect(await due()).toEqual([Infinity, 0]);
  });

  it('leaves out deadlines and holds behind a retry, for as long as it is there', async () => {
    const { db, deliver, due, step } = await setUp({ 'start-timeout': '1ms', 'polling.interval': '1ms' });
    await deliver(
      Step({ id: 'a', note: 'soon' }),
      Step({ id: 'a', note: 'stumble' }),
      Hook({ payment: 'p', note: '' }),
    );
    const turn = () => step('deadlines').then(() => step('consumer'));
    await expect.poll(() => turn().then(() => waitsFor(db))).toEqual(['undelivered', 'earlier-deadline']);
    await expect.poll(() => turn().then(async () => (await undelivered(db)).at(-1).error)).toMatch(/kept past/);
    expect(await due()).toEqual([2, 2]);

    await db.query(`delete from sagaline_undelivered where saga_id = 'a'`);
    expect(await due()).toEqual([Infinity, 0]);
    await db.query('delete from saga_deadlines');
    expect(await due()).toEqual([0, Infinity]);
  });
});
