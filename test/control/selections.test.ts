import { describe, expect, it, vi } from 'vitest';
import { failureId } from '../../lib/control/selections/failure-id.js';
import { DATA_API_URL } from '../support/aws/data-api.js';
import { useAws } from '../support/aws/use-aws.js';
import { describePostgres, describeServer, server } from '../support/database.js';
import { embeddedUrl } from '../support/embedded.js';
import { openLoops, range } from '../support/engine.js';
import { incident } from './incident.app.js';
import { declined, noStock, opened, openIncident, touched } from './incident.js';
import { DEAD_LETTERS, on, openShop } from './rig.js';

const reason = 'why';
const sagaIds = (items) => items.map(({ sagaId }) => sagaId).sort();
const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });
const epochOf = async ({ db }) => Number((await db.query('select epoch from sagaline_consumers'))[0].epoch);

/** One incident from alarm to mend, with every action on a selection. */
async function mendAnIncident(rig, size) {
  const charges = range(3).map((n) => opened(`c${n}`, { charge: `Gateway ${n} is down`, region: 'us' }));
  await rig.deliver(...noStock(size), ...declined(4), ...charges, opened('m', { mail: 'Bounced' }), touched('s0'));

  const found = await rig.failures();
  expect(found).toMatchObject([
    { kind: 'message', sagaType: 'account', type: 'Opened', count: size, deadLettered: size },
    { kind: 'message', error: expect.stringMatching(/^Card \d+ was declined$/), count: 4 },
    { kind: 'command', type: 'Charge', count: 3, deadLettered: 3 },
    { kind: 'command', type: 'Mail', error: 'Bounced', count: 1, sagaIds: ['m'] },
  ]);
  const [stock, card, gateway] = found.map(({ id }) => id);
  expect(sagaIds(await rig.left({ failure: card }))).toEqual(['d0', 'd1', 'd2', 'd3']);

  rig.world.mended.push('No stock', 'Gateway');
  expect(await rig.actAll('retry', { failure: stock })).toMatchObject({ count: size, retried: size });
  expect(await rig.actAll('retry', { failure: stock })).toMatchObject({ count: 0 });
  expect(await rig.callAll('retryCommands', { failure: gateway, dryRun: true })).toMatchObject({
    matches: 3,
    count: 0,
  });
  expect(await rig.callAll('retryCommands', { failure: gateway })).toMatchObject({ count: 3 });
  await rig.drain();
  expect((await rig.show('s0')).state.steps).toBe(2);
  expect(await rig.failures()).toEqual([found[1], found[3]]);

  for (const [send, name, filter, count] of [
    [rig.actAll, 'skip', { failure: card }, 4],
    [rig.callAll, 'skipCommand', { group: 'Mail' }, 1],
    [rig.actAll, 'terminate', { where: ['region=us'] }, 3],
  ]) {
    const { confirm, matches, samples } = await send(name, { ...filter, reason });
    expect([matches, samples.length]).toEqual([count, count]);
    expect(await send(name, { ...filter, reason, confirm })).toEqual({ count, left: 0, next: null });
  }
  expect(await rig.failures()).toEqual([]);
  expect(await rig.status()).toMatchObject({ undelivered: 0, instances: { active: size + 1, ended: 3 } });
}

describePostgres('an incident', () => {
  it('is mended over the Data API', async () => {
    await useAws();
    await mendAnIncident(await openIncident({ database: { url: DATA_API_URL } }), 30);
  });
});

if (server === 'postgres')
  it('an incident is mended on the embedded database', async () => {
    await mendAnIncident(await openIncident({ database: { url: embeddedUrl() } }), 30);
  });

describeServer('failures and selections', () => {
  it('mend an incident that takes several pages', async () => {
    await mendAnIncident(await openIncident(), 520);
  });

  it('group the rows of the first release, which stores no cause and may leave an old one', async () => {
    const rig = await openIncident();
    await rig.deliver(...noStock(7), ...declined(2), opened('m', { mail: 'Bounced' }));
    const found = await rig.failures();
    const uncaused = (table) => rig.db.query(`update sagaline_${table} set cause = null`);

    await Promise.all(['undelivered', 'outbox'].map(uncaused));
    expect(await rig.failures()).toEqual(found);
    await uncaused('undelivered');
    await rig.db.query(`update sagaline_undelivered set error = 'Card 7 was declined' where saga_id = 's5'`);
    expect(sagaIds(await rig.left({ failure: found[1].id }))).toEqual(['d0', 'd1', 's5']);
    await rig.db.query(`update sagaline_undelivered set error = 'Card 8 was declined' where saga_id = 's6'`);
    expect(await rig.actAll('skip', { failure: found[0].id, reason })).toMatchObject({ matches: 5 });

    const first = await rig.call('failures', { limit: 2 });
    const second = await rig.call('failures', { limit: 2, after: first.next });
    expect([...first.items, ...second.items].map(({ count }) => count)).toEqual([5, 4, 1]);
  });

  it('take only what matched at the look and has not changed, once, however many confirm', async () => {
    const rig = await openIncident();
    await rig.deliver(...noStock(230), ...declined(1));
    const filter = { failure: await rig.failure('No stock'), reason };
    const { confirm, matches } = await rig.actAll('skip', filter);
    expect([matches, (await rig.left()).length]).toEqual([230, 231]);

    // One fails again just as before, one is about to be tried, and one is new.
    await rig.act('retry', { sagaId: 's1' });
    await rig.deliver(opened('late', { throws: 'No stock of "x": 0 left' }));
    await rig.act('retry', { sagaId: 's2' });
    const begun = await rig.act('skip', { ...filter, confirm });
    expect(begun).toEqual({ count: 30, left: 0, next: expect.any(String) });
    const ends = await Promise.all(range(3).map(() => rig.actAll('skip', { ...filter, confirm })));

    const sum = (name) => ends.reduce((total, end) => total + end[name], begun[name]);
    expect([sum('count'), sum('left')]).toEqual([228, 2]);
    expect(sagaIds(await rig.left())).toEqual(['d0', 'late', 's1', 's2']);
    expect(await rig.db.query(`select seq from sagaline_history where skipped = 'operator'`)).toHaveLength(228);
    expect(await rig.act('skip', { ...filter, confirm })).toEqual({ count: 0, left: 0, next: null });
  });

  it('refuse a bad filter or a stale token, and change nothing', async () => {
    const rig = await openIncident();
    await rig.deliver(...declined(2), opened('m', { mail: 'Bounced' }));
    const [card, mail] = (await rig.failures()).map(({ id }) => id);
    const { confirm } = await rig.act('skip', { failure: card, reason });
    const ending = await rig.act('terminate', { status: 'active', reason });
    const slip = (card[0] === '0' ? '1' : '0') + card.slice(1);
    const account = (name, input) => () => rig.act(name, { ...input, ...(name !== 'retry' && { reason }) });
    const commands = (input) => () => rig.call('skipCommand', { ...input, reason });

    for (const [send, code, text] of [
      [account('skip', {}), 'invalid-input', 'at least one filter'],
      [account('terminate', { where: [] }), 'invalid-input', 'at least one filter'],
      [commands({}), 'invalid-input', 'at least one filter'],
      [account('terminate', { sagaId: 'm', status: 'active' }), 'invalid-input', 'not both'],
      [account('terminate', { where: ['regoin=eu'] }), 'invalid-input', 'Did you mean "region"'],
      [account('retry', { failure: 'stock' }), 'invalid-input', 'Field "failure"'],
      [account('retry', { failure: slip }), 'invalid-input', 'is not the id of a failure'],
      [account('retry', { failure: mail }), 'invalid-input', `sagaline commands --failure ${mail}`],
      [commands({ group: 'pps' }), 'not-found', 'no command group "pps"'],
      [account('skip', { status: 'dead-lettered', confirm }), 'invalid-input', 'Field "confirm"'],
      [account('skip', { failure: card, confirm: 'yes' }), 'invalid-input', 'Field "confirm"'],
      [
        account('terminate', { status: 'active', compensate: true, confirm: ending.confirm }),
        'invalid-input',
        'confirm',
      ],
      [account('skip', { failure: card, after: 'x' }), 'invalid-input', 'Field "after"'],
    ])
      await expect(send()).rejects.toMatchObject(refusal(code, text));
    await rig.db.query(`update sagaline_selections set saved_at = '2001-01-01'`);
    await expect(account('skip', { failure: card, confirm })()).rejects.toMatchObject(refusal('conflict', 'stale'));

    const gone = failureId({ kind: 'message', sagaType: 'account' }, { cause: '0123456789', type: 'Opened' });
    expect(await rig.act('skip', { failure: gone, reason })).toMatchObject({ matches: 0 });
    expect(await rig.db.query('select place from sagaline_selections')).toHaveLength(1);
    expect(await rig.act('consumer')).toMatchObject({ deadLetters: { messages: 2, commands: 1 }, actions: [] });
  });

  it('count undos apart, and leave a command that has been tried since', async () => {
    const rig = await openIncident();
    await rig.deliver(opened('a', { charge: '' }), opened('b', { charge: 'Down' }), opened('c', { charge: 'Down' }));
    await rig.deliver(touched('a', { compensate: true }), opened('m', { mail: 'Bounced' }));
    const filter = { group: 'psp', reason };

    const { confirm, ...look } = await rig.callAll('skipCommand', filter);
    await rig.call('retryCommands', { sagaType: 'account', sagaId: 'b' });
    await rig.drain();

    expect(look).toMatchObject({ matches: 3, undos: 1 });
    expect(await rig.callAll('skipCommand', { ...filter, confirm })).toMatchObject({ count: 2, left: 1 });
    expect(sagaIds((await rig.call('commands')).items)).toEqual(['b', 'm']);
    expect(await epochOf(rig)).toBe(0);
  });

  it.each([
    ['the built-in store', {}],
    ["the app's own store", { store: (builtIn) => ({ ...builtIn }) }],
  ])('find instances in %s by their upgraded state, and record no value', async (_, options) => {
    const old = await openIncident({ options });
    await old.deliver(...['a', 'b', 'c'].map((id) => opened(id, { region: 'atlantis' })), opened('x'));
    const rig = await openIncident({ database: old.db, options: { ...options, isUpgraded: true } });
    const where = ['address.region=atlantis'];
    expect((await rig.act('instances', { where })).items.map(({ id }) => id)).toEqual(['a', 'b', 'c']);

    const { confirm } = await rig.actAll('terminate', { where, reason });
    await rig.deliver(touched('b', { region: 'atlantis' }), opened('d', { region: 'atlantis' }));
    const stored = await rig.db.query('select items from sagaline_selections');

    expect(await rig.actAll('terminate', { where, reason, confirm })).toMatchObject({ count: 2, left: 1 });
    expect((await rig.act('instances', { status: 'ended' })).items.map(({ id }) => id)).toEqual(['a', 'c']);
    const { actions } = await rig.act('consumer');
    expect(actions.at(-1)).toMatchObject({ action: 'terminate', detail: { where: ['address.region'], reason } });
    expect(JSON.stringify([actions, stored])).not.toContain('atlantis');
  });

  it('sample each failure in a dry run, however far back it is, and say where a count stops', async () => {
    const rig = await openIncident();
    await rig.deliver(...noStock(1010));
    await rig.deliver(...declined(2));
    rig.world.mended.push('No stock');
    expect((await rig.failures()).map(({ count, capped }) => capped ?? count)).toEqual([1010, 2]);

    const { matches, preview, truncated, retried } = await rig.actAll('retry', { dryRun: true });
    const narrow = await rig.actAll('retry', { dryRun: true, failure: await rig.failure('Card') });

    expect({ matches, truncated, retried }).toEqual({ matches: 1012, truncated: true, retried: 0 });
    expect(preview.map(({ outcome }) => outcome)).toEqual([...Array(20).fill('applied'), 'failed']);
    expect(narrow).toMatchObject({ matches: 2, truncated: false, preview: { length: 2 } });

    const columns = `saga_type, saga_id, partition, message_id, type, topic, data, metadata, time, set_aside_at, status, reason, error, cause`;
    await rig.db.query(`insert into sagaline_undelivered (${columns})
      select ${columns} from sagaline_undelivered, (select 1 as one from sagaline_undelivered limit 19) copies`);
    expect((await rig.failures()).map(({ count, capped }) => [count, capped])).toEqual([
      [20_000, true],
      [40, undefined],
    ]);
  });

  it('lift a halt only with the halting message, and preview all that then runs', async () => {
    const old = await openIncident();
    await old.deliver(...declined(2));
    const rig = await openIncident({ database: old.db, settings: { 'saga.consumer.error-handler': 'halt' } });
    await rig.deliver(...noStock(3));
    const [stock, card] = [await rig.failure('No stock'), await rig.failure('Card')];
    const { messageId } = (await rig.act('consumer')).halt;
    const dry = async (filter) => sagaIds((await rig.actAll('retry', { ...filter, dryRun: true })).preview);

    expect(await dry({ failure: card })).toEqual(['d0', 'd1']);
    expect(await dry({ sagaId: 'd0' })).toEqual(['d0', 's0', 's1', 's2']);
    expect(await dry({ messageId })).toEqual(['s0', 's1', 's2']);
    expect(await rig.actAll('retry', { failure: card })).toMatchObject({ count: 2, state: 'halted' });
    rig.world.mended.push('Card');
    expect(await rig.actAll('retry', { messageId })).toMatchObject({ count: 3, state: 'stopped' });
    await rig.drain();

    const { confirm } = await rig.actAll('skip', { failure: stock, reason });
    expect((await rig.status()).state).toBe('halted');
    expect(await rig.actAll('skip', { failure: stock, reason, confirm })).toMatchObject({ count: 3 });
    expect((await rig.status()).state).toBe('stopped');
  });

  describe('beside a page that was read before them', () => {
    /** Runs `meanwhile` just before a page commits, and gives the error that the page met. */
    async function raceWithPage(rig, events, meanwhile) {
      const { engine, settle, loops } = await openLoops(rig.db, incident().app);
      await settle('consumer');
      await rig.publish(...events);
      const { commitPage } = engine.storage;
      let before = meanwhile;
      vi.spyOn(engine.storage, 'commitPage').mockImplementation(async (commit) => {
        if (commit.changes.length > 0) before = void (await before?.());
        return commitPage(commit);
      });
      const error = await settle('consumer').then(
        () => null,
        (thrown) => thrown.constructor.name,
      );
      await loops.consumer.stop();
      expect(before).toBeUndefined();
      return error;
    }

    it('let it commit if it holds nothing that they touched, and refuse it otherwise', async () => {
      const rig = await openIncident();
      await rig.deliver(...noStock(2), ...declined(3), opened('m', { mail: 'Bounced' }), opened('t', { region: 'us' }));
      const confirmed = async (send, name, filter) =>
        send(name, { ...filter, reason, confirm: (await send(name, { ...filter, reason })).confirm });
      const skipOf = (sagaId) => confirmed(rig.actAll, 'skip', { sagaId });

      const unrelated = await raceWithPage(rig, [opened('h1')], async () => {
        await rig.actAll('retry', { messageId: 'open-d0' });
        await skipOf('d0');
        await rig.call('retryCommands');
        await confirmed(rig.callAll, 'skipCommand', { group: 'Mail' });
        await confirmed(rig.actAll, 'terminate', { where: ['region=us'] });
      });
      expect([unrelated, (await rig.show('h1')).state.steps]).toEqual([null, 1]);

      // Committed, it would leave an event waiting for good behind a dead letter that has gone.
      expect(await raceWithPage(rig, [touched('s0'), opened('h2')], () => skipOf('s0'))).toBe('OvertakenError');
      await rig.drain();
      const pauseAndSkip = async () => [await rig.act('pause'), await rig.act('resume'), await skipOf('s1')];
      expect(await raceWithPage(rig, [opened('h3')], pauseAndSkip)).toBe('OvertakenError');
    });
  });

  it('refuse an id that could mean either topic’s event, and take the one that is named', async () => {
    const shop = await openShop({ settings: DEAD_LETTERS });
    await shop.deliver(on('Placed', 'a', 'a1'), on('Placed', 'b', 'b1'));
    await shop.deliver(on('Noted', 'a', '1001', { fail: true }), on('Paid', 'b', '1001', { fail: true }));
    const skip = (topic?) => shop.act('skip', { messageId: '1001', topic, reason });
    const redeliver = (topic?) => shop.act('redeliver', { messageId: '1001', topic });
    const ambiguous = refusal('conflict', 'Both topics have an event "1001"');

    await expect(skip()).rejects.toMatchObject(ambiguous);
    expect(await skip('capture')).toMatchObject({ sagaId: 'a', outcome: 'skipped' });
    await expect(skip()).rejects.toMatchObject(ambiguous);
    expect(await skip('capture')).toMatchObject({ sagaId: 'a', outcome: 'already-skipped' });
    expect(await skip('event-store')).toMatchObject({ sagaId: 'b', outcome: 'skipped' });

    await expect(redeliver()).rejects.toMatchObject(ambiguous);
    expect(await redeliver('capture')).toMatchObject({ sagaId: 'a' });
    shop.world.broken = false;
    await shop.drain();
    expect([await shop.notes('a'), await shop.notes('b')]).toEqual([['a1', '1001'], ['b1']]);
  });
});
