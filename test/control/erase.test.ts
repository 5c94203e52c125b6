import { expect, test } from 'vitest';
import { eraseStream } from '../../lib/runtime/erasure/erase-stream.js';
import { DATA_API_URL } from '../support/aws/data-api.js';
import { useAws } from '../support/aws/use-aws.js';
import { byDialect, describePostgres, describeServer, fromSql } from '../support/database.js';
import { embeddedUrl } from '../support/embedded.js';
import { Billed, Joined, Noted } from './customers.app.js';
import { of, openCustomers, reason } from './erase-rig.js';

type Shop = Awaited<ReturnType<typeof openCustomers>>;

/** Two runs of each id, which put its secret in all that an instance can have. */
async function live(shop: Shop, secrets: Record<string, string>) {
  const each = (type: string, name: string, ...does: string[]) =>
    Object.entries(secrets).map(([id, secret]) => of(type, `${id}.${name}`, secret, ...does));
  await shop.deliver(
    ...each('Joined', 'first', 'key', 'charge', 'later', 'large'),
    ...each('Noted', 'left', 'compensate', 'end'),
  );
  await shop.deliver(...each('Joined', 'again', 'key', 'refused', 'soon', 'greet', 'large'));
  await shop.deliver(...each('Swiped', 'swiped'), ...each('Noted', 'mailed', 'mail', 'charge', 'later'));
  await shop.deliver(...each('Noted', 'failed', 'fail', 'unaudited'));
  for (const [sagaId, secret] of Object.entries(secrets)) {
    await shop.act('skip', { messageId: `${sagaId}.failed`, reason });
    await shop.call('skipCommand', { commandId: `mail-${sagaId}`, reason });
    const { version } = await shop.show(sagaId);
    await shop.act('patch', { sagaId, set: { 'secrets[0]': `patched ${secret}` }, version, reason });
    await shop.act('terminate', { sagaId, reason });
  }
  await shop.deliver(...each('Noted', 'late'));
}

async function expectNoTrace(shop: Shop) {
  await live(shop, { ann: 'SECRET-A', bob: 'SECRET-B' });
  await shop.engine.storage.recordError('saga/customer', 'Cannot save SECRET-A', 60_000);
  const bob = await shop.show('bob');
  const places = ['capture', 'history', 'saga_instances', 'second_keys'];
  expect(await shop.tablesWith('SECRET-A')).toEqual([...places, 'worker_errors']);
  const { history } = await shop.show('ann');
  expect(history.map(({ message }) => message.topic)).toEqual(
    expect.arrayContaining(['capture', 'deadline', 'command-failure', 'command', 'operator']),
  );

  const receipt = await shop.erase('ann');

  expect(await shop.tablesWith('SECRET-A')).toEqual([]);
  expect(await shop.tablesWith('SECRET-B')).toEqual(places);
  expect(await shop.show('bob')).toEqual(bob);
  const erased = { instances: 1, steps: history.length, keys: 1, events: 8 };
  expect(receipt).toMatchObject({ sagaId: 'ann', erased, streams: [], truncated: false, next: null });
  expect(receipt.instances.map(({ sagaType, sagaId }) => `${sagaType} ${sagaId}`).sort()).toEqual([
    'audit friend-of-ann',
    'audit of-ann',
  ]);
  const { actions, instances } = await shop.act('consumer');
  expect(actions[0]).toMatchObject({ actor: expect.stringContaining('ann'), action: 'erase' });
  expect(actions[0].detail).toEqual({ sagaId: 'ann', reason, erased });
  expect(instances).toEqual({ active: 0, ended: 1 });
  await expect(shop.show('ann')).rejects.toMatchObject({ code: 'not-found' });
  await expect(shop.erase('ann')).rejects.toMatchObject({ code: 'not-found' });
  expect(await shop.call('explain', { id: 'ann.left' })).toMatchObject({ erased: true, data: null, metadata: {} });
  expect(await shop.fates('ann.left')).toEqual({ customer: 'erased', audit: 'erased' });
  const audit = await shop.call('instance', { type: 'audit', id: 'of-ann' });
  expect(audit.history.map(({ message }) => message.data)).toEqual([null, null, null]);

  const again = [of('Joined', 'ann.first', 'SECRET-A'), of('Noted', 'ann.again', 'SECRET-A, but otherwise')];
  expect(await shop.publish(...again)).toEqual({ events: 2, stored: 0 });
  await shop.drain();
  expect(await shop.tablesWith('SECRET-A')).toEqual([]);
}

/** As if one partition's worker had been away from the start. A deploy then sends all back there. */
function leaveOnePartitionBehind({ db }: Shop) {
  return db.query(
    `update sagaline_partitions p set capture_checkpoint = 0, event_store_checkpoint = 0 where p.partition = 0`,
  );
}

describePostgres('erasing an instance leaves no trace of it', () => {
  test('on the embedded database', async () => {
    await expectNoTrace(await openCustomers({ database: { url: embeddedUrl() } }));
  });

  test('over the Data API', async () => {
    await useAws();
    await expectNoTrace(await openCustomers({ database: { url: DATA_API_URL } }));
  });
});

describeServer('erasing an instance', () => {
  test('leaves no trace of it, keeps its neighbour, and drops its events when they come again', async () => {
    await expectNoTrace(await openCustomers());
  });

  test('is refused, with nothing changed, until all is done with it', async () => {
    const shop = await openCustomers();
    async function expectRefusal(cause: RegExp) {
      await expect(shop.erase('ann')).rejects.toMatchObject({
        code: 'conflict',
        message: expect.stringMatching(cause),
      });
      expect((await shop.call('explain', { id: 'ann.1' })).data.secret).toBe('S');
    }
    await shop.deliver(of('Joined', 'ann.1', 'S', 'key'));
    await expectRefusal(/is active/);

    await shop.deliver(of('Noted', 'ann.2', 'S', 'mail', 'end'));
    await expectRefusal(/commands outstanding, such as "mail-ann"/);
    await shop.call('skipCommand', { commandId: 'mail-ann', reason });

    await shop.deliver(of('Noted', 'ann.3', 'S', 'fail'));
    await expectRefusal(/undelivered messages, such as "ann.3"/);
    await shop.act('skip', { messageId: 'ann.3', reason });

    await shop.publish(of('Swiped', 'ann.4', 'S'));
    await expectRefusal(/"ann.4" is for it, and is unread/);
    await shop.drain();

    await shop.call('pause', { type: 'audit' });
    await shop.publish(of('Noted', 'ann.5', 'S', 'audit fails'));
    await expectRefusal(/"ann.5" is for it, and is unread/);
    await shop.drain();
    await expectRefusal(/"audit" has its event "ann.5" unread/);

    await shop.call('resume', { type: 'audit' });
    await shop.drain();
    await expectRefusal(/"audit" has its event "ann.5" undelivered/);
    await shop.call('skip', { type: 'audit', messageId: 'ann.5', reason });

    await shop.publish(of('Joined', 'bob.1', 'unread, but not for ann'));
    expect((await shop.erase('ann')).erased).toMatchObject({ instances: 1, events: 5 });
    expect((await shop.act('consumer')).actions.filter(({ action }) => action === 'erase')).toHaveLength(1);
  });

  test('reaches errors that no instance owns, an id that never started, and names the publisher', async () => {
    const shop = await openCustomers({
      settings: { 'commands.breaker.failures': 1, 'saga.consumer.start-timeout': '1ms' },
    });
    await shop.deliver(of('Noted', 'cy.1', 'SECRET-C', 'unaudited'), of('Joined', 'bob.1', 'SECRET-B', 'greet'));
    await shop.publish(
      of('Joined', 'ann.1', 'SECRET-A'),
      of('Noted', 'ann.2', 'SECRET-A', 'audit fails', 'mail', 'end'),
    );
    const stop = shop.start();
    await expect.poll(() => shop.tablesWith('No address SECRET-A')).toContain('command_groups');
    await expect.poll(() => shop.fates('ann.2')).toMatchObject({ audit: 'dead-lettered' });
    await stop();
    await shop.call('skip', { type: 'audit', messageId: 'ann.2', reason });
    await shop.call('skipCommand', { commandId: 'mail-ann', reason });

    await shop.erase('ann');
    const neverStarted = await shop.erase('cy');
    const greeted = await shop.call('erase', { type: 'audit', sagaId: 'friend-of-bob', reason });

    expect(await shop.tablesWith('SECRET-A')).toEqual([]);
    expect(neverStarted.erased).toEqual({ instances: 0, steps: 1, keys: 0, events: 1 });
    expect(await shop.tablesWith('SECRET-C')).toEqual([]);
    expect(greeted.instances).toEqual([{ sagaType: 'customer', sagaId: 'bob' }]);
  });

  test('finds the events that an operator dropped while they waited under its second key', async () => {
    const shop = await openCustomers();
    await shop.publish(of('Joined', 'ann.1', 'SECRET-A', 'key'));
    await shop.publish(of('Swiped', 'ann.2', 'SECRET-A2'), of('Swiped', 'ann.3', 'SECRET-A2'));
    const stop = shop.start();
    await expect.poll(() => shop.fates('ann.3')).toMatchObject({ customer: 'held' });
    await stop();
    // As when the type halts between the page that claims a key and the one that hands its events over.
    await shop.db.query(`update sagaline_second_keys set second_key = 'card SECRET-A2'`);
    await shop.act('skip', { messageId: 'ann.2', reason });
    expect((await shop.act('terminate', { sagaId: 'ann', reason })).dropped.messages).toBe(1);

    expect((await shop.erase('ann')).erased.events).toBe(3);
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);
  });

  test('finds the events of steps that retention has trimmed', async () => {
    const shop = await openCustomers({ settings: { 'saga.history.retention': '1ms' } });
    await shop.deliver(of('Joined', 'ann.1', 'SECRET-A', 'greet', 'large'), of('Noted', 'ann.2', 'SECRET-A'));
    const stop = shop.start();
    await expect.poll(async () => (await shop.show('ann')).history.map(({ trimmed }) => trimmed)).toEqual([true, true]);
    await stop();
    await shop.act('terminate', { sagaId: 'ann', reason });

    expect((await shop.erase('ann')).erased.events).toBe(3);
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);
  });

  test('never lets its events be delivered again: by a rewind, a new saga type or redeliver', async () => {
    const shop = await openCustomers();
    await shop.deliver(of('Billed', 'ann.1', 'S'), of('Joined', 'bob.1', 'S', 'end'));
    await shop.deliver(of('Noted', 'ann.2', 'S', 'fail'));
    await shop.act('skip', { messageId: 'ann.2', reason });
    await shop.act('terminate', { sagaId: 'ann', reason });
    await leaveOnePartitionBehind(shop);
    // As for a saga that began with `start: latest`, whose older events `redeliver` takes unless history has them.
    await shop.db.query(`update sagaline_consumers set started_after = '{"capture": 9, "event-store": 9}'`);

    expect(await shop.erase('ann')).toMatchObject({ streams: ['bills-ann'] });
    await shop.erase('bob');

    for (const messageId of ['ann.1', 'ann.2', 'bob.1'])
      await expect(shop.act('redeliver', { messageId })).rejects.toThrow(/erased, so it is never delivered again/);
    expect(await shop.fates('ann.1')).toEqual({ customer: 'erased', audit: 'applied' });
    expect(await shop.deploy({ release: 1, more: ['newcomer'] })).toEqual(['newcomer ann.1']);
  });

  test('drops a repeat uncompared on every way in, and still refuses any other conflict', async () => {
    const shop = await openCustomers();
    const connection = await shop.connect();
    await shop.deliver(of('Joined', 'ann.1', 'S', 'greet', 'end'), of('Joined', 'bob.1', 'S'));
    await expect(connection.erase(shop.customer, 'ann', { reason: ' ' })).rejects.toThrow(/needs a reason/);

    expect(await connection.erase(shop.customer, 'ann', { reason })).toEqual({
      erased: { instances: 1, steps: 1, keys: 0, events: 2 },
      streams: [],
      instances: [{ sagaType: 'audit', sagaId: 'friend-of-ann' }],
      truncated: false,
    });

    const other = (id: string) => Noted({ id: 'bob', secret: 'other', does: ['unaudited'] }, { id });
    const tx = await shop.db.client();
    await tx.query('begin');
    await connection.publish([other('ann.1'), other('bob.2')], { tx });
    await tx.query('commit');
    await expect(connection.publish([other('ann.1'), other('bob.1')])).rejects.toThrow(/"bob.1" \(event 2 of/);
    const fromOutside = fromSql(shop.db, 'sagaline_publish', 'Noted', '{}', 'ann.1').then(
      () => 'dropped',
      ({ message }) => message,
    );
    expect(await fromOutside).toMatch(byDialect({ postgres: 'dropped', mysql: 'already stored' }));
    shop.world.given.length = 0;
    await shop.deliver(of('Joined', 'ann.2', 'new', 'greet'));

    expect(shop.world.given.sort()).toEqual(['customer ann.2', 'customer bob.2']);
    expect((await shop.show('ann')).state).toEqual({ secrets: ['new'] });
    expect(await shop.fates('greeted-ann')).toMatchObject({ audit: 'erased' });
  });

  test('takes a long history and a long stream in batches, and goes on where it stopped', async () => {
    const shop = await openCustomers();
    const many = (type: string, id: string) =>
      Array.from({ length: 2010 }, (_, n) => of(type, `${id}.${n}`, 'SECRET-A', 'unaudited'));
    await shop.deliver(of('Joined', 'ann.first', 'S', 'end'), ...many('Noted', 'ann'), ...many('Billed', 'ann'));

    const first = await eraseStream(shop.engine, 'bills-ann', { actor: 'ann', reason }, { isLate: () => true });
    const after = Buffer.from(String(first.next)).toString('base64url');

    expect(first).toMatchObject({ erased: { events: 2000 }, next: 11 });
    expect(await shop.call('eraseStream', { stream: 'bills-ann', reason, after })).toMatchObject({
      erased: { events: 10 },
      next: null,
    });
    const { erased } = await (await shop.connect()).erase(shop.customer, 'ann', { reason });
    expect(erased).toEqual({ instances: 1, steps: 4021, keys: 0, events: 2011 });
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);
  });
});

describeServer('erasing a selection', () => {
  test('takes what the look saw finished, and says why it leaves any', async () => {
    const shop = await openCustomers();
    const ids = ['ann', 'bob', 'cy', 'di', 'ed', 'flo', 'gus', 'hal'];
    await shop.deliver(...ids.map((id) => of('Joined', `${id}.1`, 'SHARED')), of('Joined', 'other.1', 'else', 'end'));
    const does = { bob: ['end'], cy: [], di: ['mail', 'end'], ed: ['audit fails', 'end'] };
    await shop.deliver(
      ...ids.map((id) => of('Noted', `${id}.2`, `SECRET-${id}`, ...(does[id] ?? ['unaudited', 'end']))),
    );
    const request = { where: ['secrets.0=SHARED'], reason };
    await expect(shop.act('erase', { reason })).rejects.toThrow(/at least one filter/);

    const { matches, samples, confirm } = await shop.act('erase', request);
    await shop.deliver(of('Noted', 'flo.3', 'changed', 'unaudited'));
    await shop.publish(of('Noted', 'gus.3', 'unread'));
    await shop.db.query(`update saga_instances set state = '[9007199254740993]' where saga_id = 'hal'`);
    const done = await shop.act('erase', { ...request, confirm });

    expect([matches, samples.map(({ id }) => id)]).toEqual([6, ['ann', 'bob', 'ed', 'flo', 'gus', 'hal']]);
    expect(done).toEqual({
      count: 2,
      left: 4,
      erased: { instances: 2, steps: 4, keys: 0, events: 4 },
      streams: [],
      instances: [{ sagaType: 'audit', sagaId: 'of-bob' }],
      refused: [
        { sagaId: 'ed', cause: expect.stringContaining('"ed.2" undelivered') },
        { sagaId: 'gus', cause: expect.stringContaining('"gus.3" is for it') },
        { sagaId: 'hal', cause: expect.stringContaining('stored state') },
      ],
      truncated: false,
      next: null,
    });
    expect(await shop.act('erase', { ...request, confirm })).toMatchObject({ count: 0 });
    expect(await shop.tablesWith('SECRET-ann')).toEqual([]);
    expect(await shop.tablesWith('SHARED')).not.toContain('actions');
    expect((await shop.call('explain', { id: 'ed.1' })).data.secret).toBe('SHARED');
    expect((await shop.act('instances')).items.map(({ id }) => id)).toEqual([...ids.slice(2), 'other']);
  });
});

describeServer('erasing a stream', () => {
  test('keeps its version and ids, and leaves only what is appended later to be read', async () => {
    const shop = await openCustomers();
    const connection = await shop.connect();
    const bill = (id: string, secret: string) => Billed({ id: 'ann', secret, does: [] }, { id });
    await shop.publish(of('Billed', 'ann.1', 'SECRET-A'), of('Billed', 'bob.1', 'SECRET-B'));
    await expect(shop.eraseStream('bills-ann')).rejects.toThrow(/"ann.1" unread/);
    await shop.deliver(of('Billed', 'ann.2', 'SECRET-A', 'audit fails'));
    await expect(shop.eraseStream('bills-ann')).rejects.toThrow(/"audit" has its event "ann.2" undelivered/);
    await expect(shop.eraseStream('bills-an')).rejects.toMatchObject({ code: 'not-found' });
    await shop.call('skip', { type: 'audit', messageId: 'ann.2', reason });

    const { erased, instances } = await connection.eraseStream('bills-ann', { reason });

    expect(erased).toEqual({ instances: 0, steps: 0, keys: 0, events: 2 });
    expect(await connection.readStream('bills-ann')).toEqual([]);
    expect(await connection.readStream('bills-bob')).toHaveLength(1);
    expect(await connection.append('bills-ann', bill('ann.1', 'other'), { expectedVersion: 0 })).toMatchObject({
      version: 2,
    });
    await expect(connection.append('bills-ann', bill('ann.3', 'new'), { expectedVersion: 0 })).rejects.toThrow(
      /version 2/,
    );
    await expect(shop.call('redeliver', { type: 'audit', messageId: 'ann.2' })).rejects.toThrow(/erased/);
    const repeated = await shop.eraseStream('bills-ann');
    expect(repeated.erased.events).toBe(0);
    expect(repeated.instances).toEqual(expect.arrayContaining(instances));

    expect(instances).toHaveLength(2);
    for (const { sagaType: type, sagaId } of instances) {
      await shop.call('terminate', { type, sagaId, reason });
      expect(await shop.call('erase', { type, sagaId, reason })).toMatchObject({ streams: [] });
    }
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);

    await connection.append('bills-ann', [bill('ann.2', 'other'), bill('ann.3', 'new')], { expectedVersion: 2 });
    expect(await connection.readStream('bills-ann')).toMatchObject([{ id: 'ann.3', version: 3 }]);
  });
});

describeServer("an erasure, in an app's own store, that races", () => {
  /** `meanwhile` runs when the erasure has decided all, and has yet to commit. */
  async function openRace() {
    const race = { meanwhile: async () => {} };
    const store = (builtIn) => ({
      ...builtIn,
      async delete(...args) {
        await builtIn.delete(...args);
        await race.meanwhile();
      },
    });
    const shop = await openCustomers({ store });
    const waiting = byDialect({
      postgres: `select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`,
      mysql: `select 1 from information_schema.processlist where db = database() and info like '%sagaline_locks%' and id <> connection_id()`,
    });
    const untilWaiting = (count: number) => expect.poll(() => shop.db.query(waiting)).toHaveLength(count);
    // A worker that is still starting would wait for the erasure, which here waits for the worker.
    async function startWorker() {
      const stop = shop.start();
      await expect.poll(async () => (await shop.act('consumer')).partitions.every(({ owner }) => owner)).toBe(true);
      return stop;
    }
    return { ...shop, race, untilWaiting, startWorker };
  }

  test('with a repeat, a redelivery and a new saga type lets none of them deliver its events', async () => {
    const shop = await openRace();
    await shop.deliver(of('Joined', 'ann.1', 'SECRET-A'), of('Noted', 'ann.2', 'SECRET-A', 'audit fails', 'end'));
    await shop.call('skip', { type: 'audit', messageId: 'ann.2', reason });
    const connection = await shop.connect();
    let racers: Promise<unknown>[];
    shop.race.meanwhile = async () => {
      racers = [
        shop.call('redeliver', { type: 'audit', messageId: 'ann.2' }).catch(({ message }) => message),
        shop.deploy({ more: ['newcomer'] }),
      ];
      await shop.untilWaiting(2);
      racers.push(connection.publish(Joined({ id: 'ann', secret: 'SECRET-A', does: [] }, { id: 'ann.1' })));
    };

    await shop.erase('ann');

    expect(await Promise.all(racers)).toEqual([expect.stringMatching(/was erased/), [], { ids: ['ann.1'] }]);
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);
  });

  test('with a step after its first look at the instance begins again, with two looks each time', async () => {
    let afterFind: (() => Promise<unknown>) | undefined;
    const versions = [];
    const store = (builtIn) => ({
      ...builtIn,
      async find(...args) {
        const [found, then] = [await builtIn.find(...args), afterFind];
        afterFind = undefined;
        await then?.();
        versions.push(found?.version);
        return found;
      },
    });
    const shop = await openCustomers({ store });
    await shop.deliver(of('Joined', 'ann.1', 'S', 'end'));
    afterFind = async () => {
      await shop.deliver(of('Joined', 'ann.2', 'S', 'end'));
      versions.length = 0;
    };

    expect((await shop.erase('ann')).erased).toMatchObject({ instances: 1, steps: 2 });

    expect(versions.map((version) => version - versions[0])).toEqual([0, 1, 1, 1]);
  });

  test('with a page that found the instance ended has that page run again', async () => {
    const shop = await openRace();
    await shop.deliver(of('Joined', 'ann.1', 'S', 'end'));
    await shop.startWorker();
    shop.race.meanwhile = async () => {
      // The page skips the first, since it cannot restart an instance. The second shows when it has been read.
      await shop.publish(of('Billed', 'ann.2', 'new', 'unaudited'), of('Billed', 'bob.1', 'S', 'unaudited'));
      await expect.poll(() => shop.world.given).toContain('customer bob.1');
    };

    await shop.erase('ann');

    await expect.poll(async () => (await shop.fates('ann.2')).customer).not.toBe('unread');
    expect((await shop.show('ann')).state).toEqual({ secrets: ['new'] });
  });

  test('with a restart of its id leaves the new run whole, and with a new generation delivers nothing again', async () => {
    const shop = await openRace();
    await shop.deliver(of('Billed', 'ann.1', 'S'), of('Noted', 'ann.2', 'SECRET-A', 'end'));
    const stop = await shop.startWorker();
    shop.race.meanwhile = async () => {
      await shop.publish(of('Joined', 'ann.3', 'new', 'key'));
      await expect.poll(() => shop.world.given).toContain('customer ann.3');
    };

    await shop.erase('ann');

    await expect.poll(() => shop.fates('ann.3')).toMatchObject({ customer: 'applied' });
    expect(await shop.show('ann')).toMatchObject({
      state: { secrets: ['new'] },
      history: [{ started: true }],
      keys: [{}],
    });
    expect((await shop.act('consumer')).instances).toEqual({ active: 1, ended: 0 });
    expect(await shop.tablesWith('SECRET-A')).toEqual([]);

    await stop();
    await shop.act('terminate', { sagaId: 'ann', reason });
    await leaveOnePartitionBehind(shop);
    let deployed: Promise<string[]>;
    shop.race.meanwhile = async () => {
      deployed = shop.deploy({ release: 1 });
      await shop.untilWaiting(1);
    };
    await shop.erase('ann');
    expect(await deployed).toEqual([]);
  });
});
