import { expect, it, vi } from 'vitest';
import { localControl } from '../../../lib/control/local.js';
import { defineApp, recurring } from '../../../lib/index.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { gate, open, openLoops, openRecorder } from '../../support/engine.js';
import { Added, began, recorderApp, topics } from '../../support/recorder.js';
import { lastYears, missYears, publishedYears, THIS_YEAR, yearly } from '../../support/recurring.js';

const withRecurring = (...list) => ({ app: { recurring: list } });
const newYear = (year) => `${year}-01-01T00:00:00.000Z`;
const stored = async (db) => (await db.query('select * from sagaline_recurrences'))[0];

async function operate(db, ...list) {
  const { engine } = await openLoops(db, recorderApp(withRecurring(...list)));
  return (name, input = {}) => localControl(engine).call(name, input, 'ann');
}

describeServer('a recurrence', () => {
  it('publishes nothing from before its first startup, and after downtime all in order or the latest', async () => {
    const db = await createAppDatabase();
    const latest = recurring('latest', { cron: '0 0 1 1 *' }, (at) => [
      began('latest', at.toISOString()),
      began('latest'),
    ]);
    const shop = await openRecorder(db, withRecurring(yearly(), latest));
    await shop.drain();
    expect(await publishedYears(db)).toEqual([]);

    await missYears(db, 5);
    expect(await shop.drain()).toEqual({ blocked: [] });
    await shop.drain();

    expect(await shop.seen('years')).toEqual(lastYears(5));
    expect(await shop.seen('latest')).toEqual([newYear(THIS_YEAR), 'began']);
    expect(
      await db.query('select type from sagaline_capture where id = $1', [`latest@${newYear(THIS_YEAR)}#1`]),
    ).toHaveLength(1);
    const call = await operate(db, yearly(), latest);
    const first = await call('recurring', { limit: 1 });
    const times = { lastAt: newYear(THIS_YEAR), nextAt: newYear(THIS_YEAR + 1) };
    expect(first.items).toEqual([{ name: 'latest', cron: '0 0 1 1 *', timeZone: 'UTC', ...times }]);
    expect(await call('recurring', { after: first.next })).toMatchObject({ items: [{ name: 'yearly' }], next: null });
  });

  it('runs in an app that has no saga', async () => {
    const db = await createAppDatabase();
    const clock = await open(defineApp({ name: 'clock', topics, recurring: [yearly()] }), db);
    await missYears(db, 2);

    await clock.drain();

    expect(await publishedYears(db)).toEqual(lastYears(2));
  });

  it('is retried while it throws, holds up nothing else, and is named by health, the list and a drain', async () => {
    const db = await createAppDatabase();
    let isBroken = true;
    const broken = yearly({}, (year) =>
      isBroken && year === THIS_YEAR - 1 ? Promise.reject(new Error('no rates')) : 0,
    );
    const shop = await openRecorder(db, withRecurring(broken));
    await missYears(db, 3);

    expect((await shop.drain()).blocked).toEqual([expect.stringContaining('"yearly" keeps failing')]);

    expect(await shop.seen('years')).toEqual([`${THIS_YEAR - 2}`]);
    const call = await operate(db, broken);
    expect((await call('health')).causes).toContainEqual(
      expect.objectContaining({
        kind: 'recurrence',
        message: expect.stringContaining(`"yearly" fails for ${newYear(THIS_YEAR - 1)}`),
      }),
    );
    expect((await call('recurring')).items).toMatchObject([
      { nextAt: newYear(THIS_YEAR - 1), error: expect.any(String) },
    ]);
    expect(await call('prometheus')).toContain('sagaline_recurrence_failing{recurrence="yearly"} 1');

    isBroken = false;
    await shop.drain();
    expect(await shop.seen('years')).toEqual(lastYears(3));
    expect(JSON.stringify(await call('health'))).not.toContain('yearly');
  });

  it.each([
    ['returns nothing', () => undefined, 'Return its events, or [] for none'],
    [
      'returns an event that capture does not carry',
      () => ({ ...Added({ note: 'x' }), type: 'Opened' }),
      'does not carry',
    ],
    ['reuses an id', () => [began('a', 'one', { id: 'same' }), began('a', 'two', { id: 'same' })], 'same'],
    ['hangs', () => new Promise(() => {}), 'did not finish within 50 ms'],
  ])('waits out its backoff, with the cause on record, if it %s', async (_what, run, cause) => {
    const db = await createAppDatabase();
    const spy = vi.fn(run);
    const settings = { commands: { 'handler-timeout': '50ms', retry: { 'initial-delay': '1h', 'max-delay': '1h' } } };
    const app = recorderApp(withRecurring(recurring('r', { cron: '0 0 1 1 *' }, spy)));
    const [one, other] = [await openLoops(db, app, settings), await openLoops(db, app, settings, 'other')];
    await missYears(db, 1);

    await one.step('deadlines');
    await expect.poll(async () => (await stored(db)).error).toContain(cause);
    await other.step('deadlines');

    expect(other.loops.deadlines.isBusy).toBe(false);
    expect(spy).toHaveBeenCalledOnce();
    expect(await stored(db)).toMatchObject({ last_at: null, attempts: 1 });
    expect(await publishedYears(db)).toEqual([]);
  });

  it('stores nothing from a worker whose claim was taken over', async () => {
    const db = await createAppDatabase();
    const slow = gate();
    const late = await openLoops(db, recorderApp(withRecurring(yearly({}, slow.pass))));
    await missYears(db, 1);
    await late.step('deadlines');
    await slow.entered;

    await db.query('update sagaline_recurrences set retry_at = next_at');
    const heir = await openLoops(db, recorderApp(withRecurring(yearly())), {}, 'heir');
    await heir.step('deadlines');
    await expect.poll(() => publishedYears(db)).toEqual(lastYears(1));
    slow.open();
    await expect.poll(() => late.loops.deadlines.isBusy).toBe(false);

    expect(await publishedYears(db)).toEqual(lastYears(1));
  });

  it('keeps its claim while the function runs, lets deadlines fire, and gives it back at a stop', async () => {
    const db = await createAppDatabase();
    const slow = gate();
    const on = (note, ctx) => note === 'began' && ctx.schedule('timeout', 0);
    const shop = await openRecorder(
      db,
      { on, ...withRecurring(yearly({}, slow.pass)) },
      { 'saga.deadlines.lease-timeout': '1s' },
    );
    await missYears(db, 1);
    const stop = shop.start();
    await slow.entered;
    const { revision } = await stored(db);

    await shop.publish(began('a'));
    await expect.poll(() => shop.seen('a')).toEqual(['began', 'timeout']);
    await expect.poll(async () => Number((await stored(db)).revision)).toBeGreaterThan(Number(revision));
    await stop();

    expect(Boolean((await stored(db)).running)).toBe(false);
    slow.open();
    await shop.drain();
    expect(await shop.seen('years')).toEqual(lastYears(1));
  });

  it('is published while old code without it holds the deadline lease, and never by old code with another schedule', async () => {
    const db = await createAppDatabase();
    const without = await openLoops(db, recorderApp(), {}, 'without');
    await without.step('deadlines');
    const oldRun = vi.fn();
    const old = await openLoops(db, recorderApp(withRecurring(yearly({ cron: '0 0 1 7 *' }, oldRun))), {}, 'old');
    const current = await openLoops(db, recorderApp(withRecurring(yearly())), {}, 'current');
    await missYears(db, 2);

    await old.step('deadlines');
    expect(old.loops.deadlines.isBusy).toBe(false);
    await current.step('deadlines');

    await expect.poll(() => publishedYears(db)).toEqual(lastYears(2));
    expect(oldRun).not.toHaveBeenCalled();
  });

  it('is down in health when it is overdue with no worker, and begins afresh if it was out of the app meanwhile', async () => {
    const db = await createAppDatabase();
    const call = await operate(db, yearly());
    await missYears(db, 3);
    await db.query('update sagaline_recurrences set seen_at = next_at');
    expect(JSON.stringify((await call('health')).causes)).toContain('no worker has it');

    await (await openRecorder(db)).drain();
    await db.query('update sagaline_recurrences set removed_at = next_at where removed_at is not null');
    await (await openRecorder(db, withRecurring(yearly()))).drain();

    expect(await publishedYears(db)).toEqual([]);
    expect((await call('recurring')).items).toMatchObject([{ lastAt: null, nextAt: newYear(THIS_YEAR + 1) }]);
  });

  it('is published when it falls due, with no wait for a poll', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.deadlines': { 'polling.interval': '1h', 'lease-timeout': '1h' } };
    const worker = await openLoops(db, recorderApp(withRecurring(yearly())), settings);
    const { storage } = worker.engine;
    const { now, records } = await storage.readRecurrences();
    await storage.saveRecurrence({ ...records[0], nextAt: now + 20_000 });

    expect(await worker.step('deadlines')).toBeLessThanOrEqual(20_000);
    expect(worker.loops.deadlines.isBusy).toBe(false);
  });

  it('costs the loop of an app without one no statement', async () => {
    const { engine, settle } = await openLoops(await createAppDatabase(), recorderApp());
    const read = vi.spyOn(engine.storage, 'readRecurrences');

    await settle('deadlines');
    await localControl(engine).call('health', {}, 'ann');

    expect(read).not.toHaveBeenCalled();
  });
});
