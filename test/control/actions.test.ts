import { expect, it } from 'vitest';
import { forget } from '../../lib/control/operations/forget.js';
import { describeServer } from '../support/database.js';
import { gate, range } from '../support/engine.js';
import { DEAD_LETTERS, on, openShop } from './rig.js';

const fail = { fail: true };
const reason = 'ticket 7';

describeServer('pause and resume', () => {
  it('commits nothing that was under way when pause answered', async () => {
    const shop = await openShop();
    const handler = gate();
    shop.world.onMessage = handler.pass;
    await shop.publish(on('Placed', 'a', 'p'));
    const drained = shop.drain();
    await handler.entered;

    expect(await shop.act('pause')).toEqual({ type: 'order', state: 'paused' });
    handler.open();

    expect((await drained).blocked).toEqual([expect.stringContaining('paused')]);
    expect(await shop.status()).toMatchObject({ lag: 1, instances: { active: 0 } });
    await shop.act('resume');
    await shop.drain();
    expect(await shop.notes('a')).toEqual(['p']);
  });

  it('lifts a halt with fresh attempts, and records who did', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p', fail));
    shop.world.broken = false;

    expect(await shop.act('resume')).toMatchObject({ state: 'stopped', retried: 1 });
    await shop.drain();

    expect(await shop.notes('a')).toEqual(['p']);
    expect((await shop.act('consumer')).actions).toMatchObject([{ action: 'resume', actor: 'ann (over HTTP)' }]);
  });
});

describeServer('retry', () => {
  it('delivers a dead letter and what waited behind it, in order, for the one instance named', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', 'a', 'a1', fail), on('Noted', 'a', 'a2'), on('Placed', 'b', 'b1', fail));
    shop.world.broken = false;

    expect((await shop.act('retry', { sagaId: 'a' })).retried).toBe(1);
    await shop.drain();

    expect(await shop.notes('a')).toEqual(['a1', 'a2']);
    expect((await shop.act('undelivered')).items).toMatchObject([{ messageId: 'b1', status: 'dead-lettered' }]);
    expect(await shop.status()).toMatchObject({ undelivered: 1, instances: { active: 1 } });
  });

  it('tries a dead letter without an id again, and it blocks nothing meanwhile', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', undefined, 'lost'));

    await shop.act('retry');

    expect((await shop.act('consumer')).partitions.filter(({ blocked }) => blocked)).toEqual([]);
    await shop.drain();
    expect((await shop.act('undelivered')).items).toMatchObject([
      { status: 'dead-lettered', reason: 'missing-id', attempts: 1 },
    ]);
    expect((await shop.act('consumer')).failed).toBe(2);
  });

  it('shows in a dry run what each message would do, and stores nothing', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(
      on('Placed', 'a', 'p', { fail: true, send: ['x'] }),
      on('Noted', 'a', 'n', { end: true }),
      on('Noted', 'a', 'late'),
    );
    const before = [await shop.show('a'), await shop.act('consumer')];

    expect((await shop.act('retry', { dryRun: true })).preview).toMatchObject([
      { messageId: 'p', outcome: 'failed', explanation: 'It would fail: broken: p' },
      { outcome: 'waiting' },
      { outcome: 'waiting' },
    ]);
    shop.world.broken = false;
    expect((await shop.act('retry', { dryRun: true })).preview).toMatchObject([
      { messageId: 'p', outcome: 'applied', step: { started: true, sent: [{ type: 'Ship', data: { item: 'x' } }] } },
      { messageId: 'n', outcome: 'applied', step: { state: { notes: ['p', 'n'] }, ended: true } },
      { messageId: 'late', outcome: 'skipped', step: { skipped: 'ended' } },
    ]);

    expect([await shop.show('a'), await shop.act('consumer')]).toEqual(before);
  });

  it('cuts the dry run of a long queue short, and says so', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', 'a', 'p', fail), ...range(70).map((n) => on('Noted', 'a', `n${n}`)));
    shop.world.broken = false;

    const { preview, truncated } = await shop.act('retry', { dryRun: true });

    expect([preview.length, truncated]).toEqual([50, true]);
  });
});

describeServer('skip', () => {
  it('drops the message on the record, lifts its halt and lets the rest go on', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p'), on('Noted', 'a', 'bad', fail), on('Noted', 'a', 'n'));

    expect(await shop.act('skip', { messageId: 'bad', reason })).toMatchObject({
      state: 'stopped',
      outcome: 'skipped',
    });
    await shop.drain();

    const { state, history } = await shop.show('a');
    expect(state.notes).toEqual(['p', 'n']);
    expect(history[1]).toMatchObject({ skipped: 'operator', error: 'broken: bad', operator: { reason } });
    expect((await shop.status()).undelivered).toBe(0);
    expect((await shop.act('skip', { messageId: 'bad', reason })).outcome).toBe('already-skipped');
  });

  it('wakes the queue behind a dead letter, and leaves one that stays asleep', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(
      on('Placed', 'a', 'p'),
      on('Noted', 'a', 'bad', fail),
      on('Noted', 'a', 'n1'),
      on('Noted', 'a', 'n2'),
    );

    await shop.act('skip', { messageId: 'n1', reason });
    expect((await shop.act('undelivered')).items.map((row) => row.nextAttemptAt)).toEqual([null, null]);
    await shop.act('skip', { messageId: 'bad', reason });
    await shop.drain();

    expect(await shop.notes('a')).toEqual(['p', 'n2']);
  });

  it('keeps a page that was read before it from queueing an event behind the dropped one', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', 'a', 'p'), on('Noted', 'a', 'bad', fail));
    const handler = gate();
    shop.world.onMessage = handler.pass;
    const drained = shop.deliver(on('Noted', 'a', 'n'), on('Placed', 'b', 'slow'));
    await handler.entered;

    await shop.act('skip', { messageId: 'bad', reason });
    handler.open();
    await drained;

    expect(await shop.notes('a')).toEqual(['p', 'n']);
  });

  it('leaves no second exhausted message stuck when it lifts a halt', async () => {
    const shop = await openShop();
    const waiting = [];
    shop.world.onMessage = () =>
      new Promise((_, reject) => waiting.push(reject) === 2 && waiting.map((each) => each(new Error('no'))));
    await shop.deliver(on('Placed', 'a', 'a1'), on('Placed', 'b', 'b1'));
    shop.world.onMessage = () => {};

    await shop.act('skip', { messageId: (await shop.act('consumer')).halt.messageId, reason });
    await shop.drain();

    expect(await shop.status()).toMatchObject({ undelivered: 0, instances: { active: 1 } });
  });

  it('wins over a retry that has yet to commit, and says so when the retry won', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', 'a', 'p'), on('Noted', 'a', 'first', fail), on('Noted', 'a', 'second', fail));
    const handler = gate();
    Object.assign(shop.world, { broken: false, onMessage: handler.pass });
    await shop.act('retry');
    const drained = shop.drain();
    await handler.entered;

    expect((await shop.act('skip', { messageId: 'first', reason })).outcome).toBe('skipped');
    handler.open();
    await drained;

    expect(await shop.notes('a')).toEqual(['p', 'second']);
    await expect(shop.act('skip', { messageId: 'second', reason })).rejects.toMatchObject({
      code: 'conflict',
      message: expect.stringContaining('was applied'),
    });
  });

  it('removes a failing deadline for good', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p', { schedule: '0' }));
    const { deadlines, undelivered } = await shop.show('a');
    expect(deadlines).toMatchObject([{ status: 'due', waitsFor: 'queue' }]);

    const skip = { messageId: undelivered[0].messageId, reason };
    await shop.act('skip', skip);

    expect(await shop.show('a')).toMatchObject({ deadlines: [], undelivered: [] });
    expect((await shop.act('skip', skip)).outcome).toBe('already-skipped');
  });
});

describeServer('redeliver', () => {
  it('delivers a skipped event once, and never one that is queued or applied', async () => {
    const shop = await openShop();
    await shop.deliver(on('Noted', 'a', 'early'), on('Placed', 'a', 'p'));
    const redeliver = () => shop.act('redeliver', { messageId: 'early' });

    const results = await Promise.allSettled([redeliver(), redeliver()]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await shop.drain();

    await expect(redeliver()).rejects.toThrow('was applied');
    expect(await shop.notes('a')).toEqual(['p', 'early']);
    expect((await shop.status()).undelivered).toBe(0);
  });

  it('refuses an event that is unread, filtered, or whose record is gone', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p'), on('Noted', 'a', 'filtered', { ignore: true }));
    await shop.publish(on('Noted', 'a', 'unread'));
    await shop.db.query(`delete from sagaline_history where message_id = 'p'`);

    for (const messageId of ['p', 'filtered', 'unread'])
      await expect(shop.act('redeliver', { messageId })).rejects.toMatchObject({ code: 'conflict' });
  });
});

describeServer('terminate', () => {
  const wrapped = (builtIn) => ({
    ...builtIn,
    find: async (...args) => builtIn.find(...args).then((found) => found && { ...found, state: found.state.wrapped }),
    save: (tx, type, id, saved, version) =>
      builtIn.save(tx, type, id, { ...saved, state: { wrapped: saved.state } }, version),
  });

  it.each([
    ['the built-in store', {}],
    ["the app's own store", { store: wrapped }],
  ])('ends an instance in %s, drops all it had outstanding and lifts its halt', async (_, options) => {
    const shop = await openShop({ options });
    await shop.deliver(on('Placed', 'a', 'p', { send: ['bad', 'x'], schedule: '1h' }), on('Noted', 'a', 'n', fail));
    const { version } = await shop.show('a');

    expect(await shop.act('terminate', { sagaId: 'a', reason })).toMatchObject({
      state: 'stopped',
      dropped: { deadlines: 1, commands: 2, messages: 1 },
    });

    const after = await shop.show('a');
    expect(after).toMatchObject({
      state: { notes: ['p'] },
      version: version + 1,
      deadlines: [],
      commands: [],
      undelivered: [],
    });
    expect(after.history.at(-1)).toMatchObject({ ended: true, operator: { reason } });
    expect(await shop.status()).toMatchObject({ undelivered: 0, instances: { active: 0, ended: 1 } });
    expect((await shop.act('instances', { status: 'ended' })).items).toMatchObject([{ state: { notes: ['p'] } }]);
    expect((await shop.act('instances', { status: 'active' })).items).toEqual([]);
    await expect(shop.act('terminate', { sagaId: 'a', reason })).rejects.toThrow('ended already');
  });
});

describeServer('commands', () => {
  it('says what each waits for, and runs them in order after a retry', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p', { send: ['bad', 'x'] }));
    expect((await shop.call('commands')).items).toMatchObject([
      { commandId: 'ship-bad', status: 'dead-lettered', waitsFor: 'operator', error: 'no such item' },
      { commandId: 'ship-x', status: 'pending', waitsFor: 'earlier-command' },
    ]);
    shop.world.broken = false;

    expect(await shop.call('retryCommands')).toEqual({ retried: 1 });
    await shop.drain();

    expect(shop.world.shipped).toEqual(['bad', 'x']);
  });

  it('runs the next command, and then the deadline that waited, once one is skipped', async () => {
    const shop = await openShop();
    await shop.deliver(on('Placed', 'a', 'p', { send: ['bad', 'x'], schedule: '0' }));
    expect((await shop.call('deadlines', { status: 'due' })).items).toMatchObject([{ waitsFor: 'commands' }]);
    shop.world.broken = false;

    await shop.call('skipCommand', { commandId: 'ship-bad', reason });
    await shop.drain();

    expect(shop.world.shipped).toEqual(['x']);
    expect((await shop.show('a')).history.map(({ message, skipped }) => [message.type, skipped])).toEqual([
      ['Placed', null],
      ['Ship', 'operator'],
      ['timeout', null],
    ]);
  });

  it('never reports a running command as skipped or dropped', async () => {
    const shop = await openShop();
    const handler = gate();
    shop.world.onShip = handler.pass;
    const drained = shop.deliver(on('Placed', 'a', 'p', { send: ['x', 'y'] }));
    await handler.entered;

    await expect(shop.call('skipCommand', { commandId: 'ship-x', reason })).rejects.toThrow('is running');
    expect(await shop.act('terminate', { sagaId: 'a', reason })).toMatchObject({
      dropped: { commands: 1 },
      running: ['ship-x'],
    });
    handler.open();
    await drained;

    expect(shop.world.shipped).toEqual(['x']);
  });
});

describeServer('forget', () => {
  it('names a stranded type until it is forgotten, and takes no type that is defined or running', async () => {
    const old = await openShop();
    await old.deliver(on('Placed', 'a', 'p', { send: ['bad'], schedule: '1h' }));
    const stop = old.start();
    await expect.poll(async () => (await old.status()).state).toBe('running');
    const shop = await openShop({ database: old.db, type: 'purchase' });
    expect((await shop.call('sagas')).stranded).toMatchObject([{ type: 'order', instances: { active: 1 } }]);
    expect((await shop.call('health')).warnings).toMatchObject([
      { kind: 'stranded', fix: expect.stringContaining('forget order') },
    ]);

    await expect(forget(shop.engine, 'ann', 'purchase')).rejects.toThrow('The app defines');
    await expect(forget(shop.engine, 'ann', 'ordr')).rejects.toThrow('Did you mean "order"');
    await expect(forget(shop.engine, 'ann', 'order')).rejects.toThrow('still has a worker');
    await stop();
    await forget(shop.engine, 'ann', 'order');

    expect((await shop.call('sagas')).stranded).toEqual([]);
    for (const list of [old.act('instances'), shop.call('commands'), shop.call('deadlines')])
      expect((await list).items).toEqual([]);
  });
});
