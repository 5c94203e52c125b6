import { getEventListeners } from 'node:events';
import { expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { localControl } from '../../../lib/control/local.js';
import { defineApp, SagalineError, saga } from '../../../lib/index.js';
import { toWait } from '../../../lib/runtime/connection/wait-options.js';
import { Waiters } from '../../../lib/runtime/connection/waiters.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, openRecorder, range } from '../../support/engine.js';
import { Began, began, closed, Noted, noted, opened, recorderApp, topics } from '../../support/recorder.js';

const timeout = '50s';
const always = () => true;

/** A worker's connection, and another that only waits. */
async function setUp(hooks = {}) {
  const db = await createAppDatabase();
  const worker = await openRecorder(db, hooks);
  const web = await openRecorder(db, hooks);
  const deliver = (...events) => worker.publish(events).then(worker.drain);
  return {
    db,
    worker,
    web,
    deliver,
    waitFor: (id, options = {}) => web.waitFor(web.app.sagas[0], id, { timeout, ...options }),
  };
}

/** Waiters whose storage a test can watch. */
async function openWaiters(db) {
  const { engine } = await openLoops(db, recorderApp());
  const closing = new AbortController();
  const waiters = new Waiters(engine, closing.signal);
  onTestFinished(() => closing.abort() ?? waiters.idle);
  const waitFor = (id, options = {}) => waiters.wait(engine.rules.get('recorder'), id, toWait({ timeout, ...options }));
  return {
    engine,
    waitFor,
    looks: vi.spyOn(engine.storage, 'readWatched'),
    loads: vi.spyOn(engine.storage, 'findInstances'),
  };
}

describeServer('waitFor', () => {
  it.each([
    ['the built-in store', undefined],
    ['an own store', (builtIn) => builtIn],
    [
      'an own store with findMany',
      (builtIn) => ({
        ...builtIn,
        findMany: (tx, type, ids) => Promise.all(ids.map((id) => builtIn.find(tx, type, id))),
      }),
    ],
  ])('gives an instance of %s once it has ended, or once until holds', async (_store, store) => {
    const { web, deliver, waitFor } = await setUp({ app: { store } });
    const [ended, paid] = [waitFor(7), waitFor('7', { until: ({ state }) => state.seen.includes('paid') })];
    const begun = waitFor("it's ü", { until: always });

    await deliver(began(7), began("it's ü"));
    expect(await begun).toEqual(await web.find("it's ü"));
    await deliver(noted(7, 'paid'));
    expect(await paid).toMatchObject({ id: '7', state: { seen: ['began', 'paid'] }, endedAt: null });
    expect(await waitFor(7, { timeout: '30ms' })).toBeNull();
    await deliver(closed(7));

    expect(await ended).toEqual({ ...(await web.find(7)), endedAt: expect.any(Date) });
    expect(await waitFor(7, { timeout: 0 })).toEqual(await ended);
    expect(await waitFor('nobody', { timeout: 0, until: always })).toBeNull();
  });

  it('with afterEvent, answers only once that event is applied or skipped, on either topic and after retention', async () => {
    const { db, worker, deliver, waitFor } = await setUp();
    const after = async (afterEvent) =>
      (await waitFor('a', { afterEvent, until: always, timeout: '100ms' }))?.state.seen.at(-1);
    await deliver(began('a'), began('b', 'began', { id: 'for-b' }));
    const early = waitFor('a', { afterEvent: 'paid', until: always });
    await worker.publish(noted('a', 'paid', { id: 'paid' }));
    await worker.append('s', opened('a', 'opened', { id: 'appended' }));
    expect(await Promise.all(['paid', 'appended', 'for-b', 'unknown'].map(after))).toEqual(Array(4).fill(undefined));

    await worker.drain();
    expect((await early).state.seen).toContain('paid');
    await deliver(closed('a'));
    const late = waitFor('a', { afterEvent: 'late' });
    await deliver(noted('a', 'late', { id: 'late' }));
    expect((await late).state.seen.at(-1)).toBe('closed');

    await db.query(`delete from sagaline_capture where id = 'paid'`);
    for (const afterEvent of ['paid', 'appended']) expect(await waitFor('a', { afterEvent })).not.toBeNull();
  });

  it('does not count an event that has failed, and sees a termination', async () => {
    const on = (note) => (note === 'bad' ? Promise.reject(new Error('no')) : 0);
    const { db, deliver, waitFor } = await setUp({ on });
    await deliver(began('a'), noted('a', 'bad', { id: 'bad' }));
    const ended = waitFor('a');
    expect(await waitFor('a', { afterEvent: 'bad', until: always, timeout: '100ms' })).toBeNull();

    const { engine } = await openLoops(db, recorderApp());
    await localControl(engine).call('terminate', { type: 'recorder', sagaId: 'a', reason: 'test' }, 'ann');

    expect((await ended).endedAt).toBeInstanceOf(Date);
  });

  it('makes one query for 1,000 waiters at each look, and loads only what has changed', async () => {
    const { db, deliver } = await setUp();
    await deliver(...range(1000).map((id) => began(id, 'x'.repeat(500))));
    const { waitFor, looks, loads } = await openWaiters(db);
    const all = range(1000).map((id) => waitFor(`${id}`));
    await expect.poll(() => looks.mock.calls.length).toBeGreaterThan(2);
    expect(looks.mock.calls.slice(0, 3).map(([watches]) => watches.length)).toEqual([1000, 1000, 1000]);
    expect(loads.mock.calls.length).toBeLessThan(5);
    loads.mockClear();

    await deliver(closed(5));
    await all[5];
    expect(loads.mock.calls).toEqual([['recorder', ['5']]]);

    await deliver(...range(1000).map((id) => closed(id)));
    expect((await Promise.all(all)).map(({ id }) => id)).toEqual(range(1000).map(String));
  });

  it('waits out an outage between a look and its load, and rejects for any other fault', async () => {
    const { db, deliver } = await setUp();
    await deliver(began('a'), closed('a'));
    const { waitFor, looks, loads } = await openWaiters(db);
    const outage = new SagalineError('database-unavailable', 'down');
    looks.mockRejectedValueOnce(outage);
    loads.mockRejectedValueOnce(outage);
    expect(await waitFor('a')).toMatchObject({ id: 'a' });

    looks.mockRejectedValueOnce(new Error('permission denied'));
    await expect(waitFor('a')).rejects.toThrow('permission denied');

    looks.mockRestore();
    await db.refuseConnections();
    expect(await waitFor('a', { timeout: '100ms' })).toBeNull();
  });

  it('rejects only the waiter whose until, or whose row in an own store, is at fault', async () => {
    let isBroken = false;
    const store = (builtIn) => ({
      ...builtIn,
      find: (tx, type, id) =>
        isBroken && id === 'b' ? Promise.reject(new Error('bad row')) : builtIn.find(tx, type, id),
    });
    const { deliver, waitFor } = await setUp({ app: { store } });
    await deliver(began('a'), began('b'));
    isBroken = true;

    const results = await Promise.allSettled([
      waitFor('a', { until: ({ state }) => state.seen.pop().missing.field }),
      waitFor('a', { until: async () => false }),
      waitFor('b', { until: always }),
      waitFor('a', { until: always }),
    ]);

    expect(results).toMatchObject([
      { reason: expect.any(TypeError) },
      { reason: { message: expect.stringContaining('remove "async"') } },
      { reason: { message: 'bad row' } },
      { value: { state: { seen: ['began'] } } },
    ]);
  });

  it('ends at a signal or at close, and refuses bad options', async () => {
    const { web, waitFor } = await setUp();
    const controller = new AbortController();
    const { signal } = controller;
    await waitFor('a', { signal, timeout: 0 });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    const aborted = Promise.allSettled(range(20).map(() => waitFor('a', { signal })));
    controller.abort('gone');
    expect(await aborted).toEqual(Array(20).fill({ status: 'rejected', reason: 'gone' }));
    await expect(waitFor('a', { signal })).rejects.toBe('gone');

    for (const [options, fix] of [
      [{ timeout: undefined }, 'needs a timeout'],
      [{ timeout: 5000 }, 'not a duration'],
      [{ timeout: '25d' }, 'over 24 days'],
      [{ afterEvents: 'e' }, 'Did you mean "afterEvent"?'],
      [{ afterEvent: ['e'] }, '"afterEvent"'],
      [{ until: 'ended' }, 'must be a function'],
      [{ signal: controller }, 'must be an AbortSignal'],
    ])
      await expect(waitFor('a', options)).rejects.toThrow(fix);

    const cut = expect(waitFor('a')).rejects.toMatchObject({ code: 'conflict' });
    await web.close();
    await cut;
    await expect(waitFor('a')).rejects.toThrow('closed');
  });
});

describeServer('find', () => {
  it('finds an instance by a second key', async () => {
    const order = saga('order', { state: z.string(), keys: ['payment', 'parcel'] })
      .start(Began, { sagaId: 'id' }, (_state, { note }, ctx) => ctx.associate('payment', note) ?? note)
      .on(Noted, { by: { payment: 'note' } }, (state) => state);
    const shop = await open(defineApp({ name: 'shop', topics, sagas: [order] }), await createAppDatabase());
    await shop.publish([began('a', '42'), began('b', '43')]);
    await shop.drain();

    expect(await shop.find(order, { payment: 42 })).toEqual({ ...(await shop.find(order, 'a')), id: 'a' });
    expect(await shop.find(order, { parcel: '42' })).toBeNull();
    await expect(shop.find(order, { paymnet: '42' })).rejects.toThrow('Did you mean "payment"?');
    await expect(shop.find(order, { payment: undefined })).rejects.toThrow('is missing');
    for (const key of [{}, { payment: '42', parcel: '1' }])
      await expect(shop.find(order, key)).rejects.toThrow('one second key with its value: { payment: value }');
  });
});
