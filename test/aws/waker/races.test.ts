// One test for each row of "What could lose a wake" in lib/aws/waker/README.md. Where it can, each takes away the wakes that only save time.
import { expect, it } from 'vitest';
import { DATA_API_URL } from '../../support/aws/data-api.js';
import { describePostgres } from '../../support/database.js';
import { began } from '../../support/recorder.js';
import { DAY, HOUR, MINUTE } from './clock.js';
import { errandsApp, seen } from './errands-app.js';
import { type Call, type Fault, type Stack, useStack } from './stack.js';

const isStore = ({ what }: Call) => what.includes('store_event');
const isTimer = ({ by, what }: Call) => by === 'waker' && what === 'send wake';
const isWorkersWake = ({ input }: Call) => input.MessageBody?.includes('worker');
const line = (id: string) => JSON.stringify({ id, type: 'Began', data: { id, note: 'began' } });

/** Functions' own wakes are dropped from now on, and the first call that matches meets `fault`. Gives whether one has. */
function once(stack: Stack, matches: (call: Call) => boolean, fault: () => Fault | Promise<undefined>) {
  let isMet = false;
  stack.plan = (call) => {
    if (isWorkersWake(call)) return 'dropped';
    if (isMet || !matches(call)) return undefined;
    isMet = true;
    return fault();
  };
  return () => isMet;
}

/** `store` sends no wake, and `publish` just one. */
async function setUp() {
  const stack = await useStack(errandsApp());
  const silent = await stack.connect(stack.db.url);
  const store = (id: string, note?: string) => silent.publish(began(id, note));
  const publish = (id: string, note?: string) => store(id, note).then(() => stack.send('waker', 'anything'));
  return { stack, db: stack.db, store, publish };
}

describePostgres('on demand, work is not lost when', () => {
  it('an event lands as a poller leaves', async () => {
    const { stack, db, store, publish } = await setUp();
    // A poller that no timer watches, as one is that polled before a switch of mode.
    await db.query(
      `insert into sagaline_slots values ('saga/recorder/0', 'leaving', clock_timestamp() + interval '30 s')`,
    );
    await publish('late');
    expect((await stack.pass(1000)).filter(({ what }) => what.startsWith('invoke'))).toEqual([]);
    await stack.pass(2 * MINUTE);
    expect(await seen(db, 'late')).toEqual(['began']);

    // With its own wake, the event waits for no timer.
    await publish('first');
    let isStored = false;
    stack.plan = async ({ by, what }) => {
      if (by !== 'poller' || !what.includes('_leave') || isStored) return undefined;
      isStored = true;
      await store('second');
    };
    await stack.pass(1000);
    expect(await seen(db, 'second')).toEqual(['began']);
  });

  it('a worker is killed, or an invoke is dropped or refused', async () => {
    const { stack, db, publish } = await setUp();
    for (const [fault, what] of [
      ['killed', 'hold_slot'],
      ['dropped', 'invoke poller'],
      ['refused', 'invoke poller'],
    ] as const) {
      const isMet = once(
        stack,
        (call) => call.what.includes(what),
        () => fault,
      );
      await publish(fault);
      const calls = await stack.pass(1.5 * MINUTE);
      expect([isMet(), await seen(db, fault)], fault).toEqual([true, ['began']]);
      expect(calls.findIndex(isTimer)).toBeLessThan(calls.findIndex(({ what }) => what === 'invoke poller'));
      await stack.pass(10 * MINUTE);
    }
    expect(stack.errors).toEqual(['waker: Not allowed']);
  });

  it('ingress commits and dies, so that its next try stores nothing new', async () => {
    const { stack, db } = await setUp();
    once(stack, isStore, () => 'killed');
    stack.send('ingress', line('a'));
    await stack.pass(MINUTE);
    expect(await seen(db, 'a')).toBeUndefined();
    await stack.pass(10 * MINUTE);
    expect(await seen(db, 'a')).toEqual(['began']);
  });

  it('the API or connect commits and dies, and neither writes if it may not wake', async () => {
    const { stack, db } = await setUp();
    const connection = await stack.connect();
    const ways = {
      api: (id) => stack.request('POST', '/events', line(id)).then(({ status, body }) => body?.detail ?? status),
      connect: (id) => stack.write(() => connection.publish(began(id))).catch(({ message }) => message),
    };
    for (const [way, publish] of Object.entries(ways)) {
      once(
        stack,
        ({ what }) => what === 'send wake',
        () => 'refused',
      );
      expect(await publish('refused')).toMatch(/cannot be woken: .*Not allowed.* Nothing was written.*sqs:SendMessage/);

      once(
        stack,
        (call) => call.what === 'CommitTransaction' || (isStore(call) && !call.input.transactionId),
        () => {
          // A wake that was not delayed has been and gone by now.
          stack.messages = stack.messages.filter(({ at }) => at > Date.now());
          return 'killed';
        },
      );
      expect(await publish(way)).toBe('killed');
      await stack.pass(5 * MINUTE);
      expect([await seen(db, way), await seen(db, 'refused')], way).toEqual([['began'], undefined]);
    }
  });

  it("every wake beats the commit of the caller's transaction", async () => {
    const { stack, db } = await setUp();
    const connection = await stack.connect(`${db.url}?wake=${stack.onDemand.wakeQueue}`);
    const tx = await db.client();
    for (const [id, open, delay] of [
      ['quick', 500, 2000],
      ['slow', 20 * MINUTE, MINUTE + 2000],
    ] as const) {
      await tx.query('begin');
      await connection.publish(began(id), { tx });
      const looks = (await stack.pass(open)).filter(({ what }) => what.includes('pg_locks'));
      await tx.query('commit');
      await stack.pass(delay);
      expect(await seen(db, id), id).toEqual(['began']);
      expect(looks.length, 'it backs off').toBeLessThan(50);
      await stack.pass(10 * MINUTE);
    }
  });

  it('a transaction commits in the middle of a look', async () => {
    const { stack, db } = await setUp();
    const [silent, tx] = [await stack.connect(db.url), await db.client()];
    await tx.query('begin');
    await silent.publish(began('a'), { tx });
    let reads = 0;
    // Between the two reads, in whichever order they come.
    once(
      stack,
      ({ what }) => /pg_locks|read_agenda/.test(what) && ++reads === 2,
      () => tx.query('commit').then(() => undefined),
    );
    stack.send('waker', '');
    await stack.pass(5000);
    expect(await seen(db, 'a')).toEqual(['began']);
  });

  it('a command handler publishes and dies', async () => {
    const { stack, db, publish } = await setUp();
    // The command waits in its queue for longer than any function stays, and its message never comes again.
    let held: Stack['messages'] = [];
    stack.plan = (call) => {
      if (call.what === 'send commands.fifo')
        held = [{ kind: 'commands', body: call.input.Entries[0].MessageBody, at: 0 }];
      return isWorkersWake(call) || call.what === 'send commands.fifo' ? 'dropped' : undefined;
    };
    await publish('a', 'send reply');
    await stack.pass(30 * MINUTE);
    const isMet = once(
      stack,
      ({ by, what }) => by === 'commands' && what.includes('settle_together'),
      () => 'killed',
    );
    stack.messages.push(...held);
    await stack.pass(MINUTE + 2000);
    expect([isMet(), await seen(db, 'a')]).toEqual([true, ['send reply', 'replied']]);
  });

  it('a waker dies as it arms its timer, and another might trust that', async () => {
    const { stack, db, store } = await setUp();
    await store('a', 'wait 1h');
    stack.send('waker', '');
    const isFar = (call: Call) => isTimer(call) && call.input.DelaySeconds === 900;
    const isMet = once(stack, isFar, () => 'refused');
    await stack.pass(2 * HOUR);
    expect([isMet(), await seen(db, 'a')]).toEqual([true, ['wait 1h', 'timeout']]);
  });

  it('a timer has come and gone just before it was due', async () => {
    const { stack, db, publish } = await setUp();
    const timers = [Date.now() + 3000];
    const record = JSON.stringify({ queue: stack.onDemand.wakeQueue, timers });
    await db.query(`update sagaline_kept_settings set body = $1 where source = 'waker'`, [record]);
    once(
      stack,
      ({ what }) => what === 'invoke poller',
      () => 'dropped',
    );
    await publish('a');
    await stack.pass(2 * MINUTE);
    expect(await seen(db, 'a')).toEqual(['began']);
  });

  it('the queue is purged, or replaced', async () => {
    const { stack, db, publish } = await setUp();
    const recoveries = {
      purged: async () => stack.sweep(),
      async replaced() {
        await db.query(
          `update sagaline_kept_settings set body = replace(body, '/wake', '/old') where source = 'waker'`,
        );
        await stack.deploy();
      },
    };
    for (const [id, recover] of Object.entries(recoveries)) {
      await publish(id, 'wait 5h');
      await stack.pass(HOUR);
      stack.messages = [];
      await recover();
      await stack.pass(5 * HOUR);
      expect(await seen(db, id), id).toEqual(['wait 5h', 'timeout']);
    }
  });

  it('old functions store work during a deploy', async () => {
    const { stack, db } = await setUp();
    await stack.deploy();
    await stack.pass(5 * MINUTE);
    await (await stack.connect(DATA_API_URL)).publish(began('a'));
    await stack.pass(DAY);
    expect(await seen(db, 'a')).toEqual(['began']);
  });
});
