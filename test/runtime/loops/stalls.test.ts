import { describe, expect, it, onTestFinished } from 'vitest';
import { viewConsumer, viewSagas } from '../../../lib/cli/views.js';
import { partitionOf } from '../../../lib/delivery/partition.js';
import { Consumer } from '../../../lib/runtime/consuming/consumer.js';
import { runLoop } from '../../../lib/runtime/loops/loop.js';
import { runWorker } from '../../../lib/runtime/worker/worker.js';
import { OvertakenError, StaleError } from '../../../lib/storage/errors.js';
import { byDialect, createDatabase, describeServer, native } from '../../support/database.js';
import { gate, open, openLoops, outbox, range, undelivered } from '../../support/engine.js';
import { age, openOperator } from '../../support/health.js';
import { Added, Began, began, Do, type Hooks, noted, recorderApp } from '../../support/recorder.js';

// The test steps the worker's loops, and `age` lets the time pass. So the default of a minute is what is tested.

const type = 'recorder';
const LONG = 70;
const QUICK = { 'stall-timeout': '500ms', 'lease-timeout': '1s', 'handler-timeout': '5s' };

/** A saga with an idle worker. An event's note can tell it to send a command or to set a deadline. */
async function start(consumer = {}, hooks: Hooks = {}, more = {}) {
  const db = await createDatabase();
  const settings = { 'saga.consumer': consumer, ...more };
  const app = recorderApp({
    ...hooks,
    on(note, ctx, state) {
      if (note.includes('send')) ctx.send(Do({ note }));
      if (note.includes('schedule')) ctx.schedule('timeout', '1ms');
      return hooks.on?.(note, ctx, state);
    },
  });
  const worker = await openLoops(db, app, settings);
  const { publish } = await open(app, db, settings);
  const operator = await openOperator(db, app, settings);
  await worker.settle('consumer');
  return {
    db,
    ...worker,
    ...operator,
    lines: worker.lines,
    publish,
    deliver: (...events) => publish(events).then(() => worker.settle('consumer')),
    causes: async () => (await operator.health()).causes.map(({ kind }) => kind),
    stall: async () => (await operator.call('consumer', { type })).stall,
    /** A worker that runs by itself, in place of the test's. */
    async run() {
      await worker.loops.consumer.stop();
      const controller = new AbortController();
      const ended = runWorker(worker.engine, controller.signal);
      onTestFinished(() => controller.abort() ?? ended);
    },
  };
}

describeServer('a stall', () => {
  it('is an event that waits for a minute, shows everywhere, and clears when it is applied', async () => {
    const saga = await start();
    await saga.publish(began('a'));
    await age(saga.db, 50);
    expect(await saga.causes()).toEqual([]);

    await age(saga.db, 20);
    const message =
      /^Saga "recorder" is stalled: unread events have stood still for \d+s \(16 partitions\)\. No worker/;
    expect(await saga.health()).toMatchObject({
      status: 'DOWN',
      causes: [{ kind: 'stalled', sagaType: type, message: expect.stringMatching(message) }],
    });
    expect(await saga.call('prometheus')).toContain('sagaline_stalled{saga_type="recorder"} 1');
    for (const lines of [viewSagas(await saga.call('sagas')), viewConsumer(await saga.call('consumer', { type }))])
      expect(lines.join('\n')).toMatch(/running, stalled.*unread events have stood still/s);
    await saga.engine.storage.numberEvents();
    expect(await saga.causes()).toEqual(['stalled']);

    await saga.settle('consumer');
    expect(await saga.causes()).toEqual([]);
    expect(await saga.call('prometheus')).toContain('sagaline_stalled{saga_type="recorder"} 0');
  });

  it("is seen in one worker's partitions while another's move", async () => {
    const saga = await start({ partitions: 2 });
    const other = new Consumer(saga.engine, { sagaType: type, generation: 1, worker: 'stuck' });
    onTestFinished(() => other.stop());
    const owners = () => saga.db.query('select distinct owner from sagaline_partitions where owner is not null');
    await expect
      .poll(() => other.step(new AbortController().signal).then(() => saga.step('consumer').then(owners)))
      .toHaveLength(2);
    await saga.publish(range(8).map((n) => began(n)));
    await age(saga.db, LONG);
    await saga.settle('consumer');

    expect(await saga.causes()).toEqual(['stalled']);
    expect(await saga.stall()).toMatchObject({ work: ['events'], partitions: [1] });
  });

  it('is seen in deadlines and in commands while events move', async () => {
    const saga = await start();
    await saga.deliver(began('a', 'schedule'), began('b', 'send'));
    await age(saga.db, LONG);
    await saga.deliver(began('c'));
    expect(await saga.causes()).toEqual(['stalled']);
    expect((await saga.stall()).work).toEqual(['deadlines', 'commands']);

    await saga.settle('deadlines');
    expect((await saga.stall()).work).toEqual(['commands']);
    await saga.settle('outbox');
    await expect.poll(saga.causes).toEqual([]);
  });

  it('is a due retry that nobody takes up, while events move', async () => {
    const on = (note) => (note === 'fail' ? Promise.reject(new Error('no')) : undefined);
    const saga = await start({ 'retry.initial-delay': '1m' }, { on });
    await saga.deliver(began('a', 'fail'));
    await age(saga.db, 60 + LONG);
    await saga.db.query('update sagaline_partitions set revision = revision + 1');
    expect(await saga.causes()).toEqual(['stalled']);
    expect(await saga.stall()).toMatchObject({ work: ['messages'], partitions: [partitionOf('a', 16)] });
    await saga.settle('consumer');
    expect(await saga.causes()).toEqual([]);
  });

  it('is one locked command that the others pass', async () => {
    const saga = await start(
      { 'stall-timeout': '1s', 'lease-timeout': '1s' },
      {},
      { 'commands.handler-timeout': '1s' },
    );
    await saga.deliver(began('a', 'send'));
    const holder = await saga.db.client();
    await holder.query('begin');
    await holder.query(`select seq from sagaline_outbox where seq = 1 for update`);
    await saga.run();
    let sent = 0;
    await expect
      .poll(() => saga.publish(began(sent++, 'send')).then(saga.causes), { interval: 100 })
      .toEqual(['stalled']);
    expect((await saga.stall()).work).toEqual(['commands']);

    await holder.query('rollback');
    await expect.poll(saga.causes).toEqual([]);
  });

  it('is a crash loop, though each worker is new', async () => {
    const saga = await start();
    await saga.publish(began('a'));
    for (const worker of ['second', 'third', 'fourth']) {
      await age(saga.db, 25);
      for (const table of ['workers', 'partitions'])
        await saga.db.query(`update sagaline_${table} set expires_at = now() - interval '1 second'`);
      const member = { sagaType: type, generation: 1, worker };
      await saga.engine.storage.sharePartitions({
        ...member,
        leaseTimeout: 60_000,
        singleOwner: false,
        inUse: [],
        waitedAt: null,
      });
    }
    expect(await saga.causes()).toEqual(['stalled']);
  });

  it('is a command that stays claimed, or keeps being interrupted while others are done', async () => {
    const saga = await start();
    await saga.deliver(began('a', 'send'));
    await age(saga.db, LONG);
    await saga.db.query(`update sagaline_outbox set claim = 'c', due_at = now() + interval '1 minute'`);
    expect(await saga.causes()).toEqual(['stalled']);

    await saga.deliver(began('b', 'send'));
    await saga.settle('outbox');
    await expect.poll(saga.causes).toEqual([]);
    const claim = { seq: 1, claim: 'c', sagaType: type };
    const counts = { interruptions: 3, loneInterruptions: 0, unfinishedRuns: 0 };
    await saga.engine.storage.settleCommand(claim, 1, {
      outcome: 'interrupted',
      error: 'disk full',
      delay: 600_000,
      ...counts,
    });
    expect(await saga.causes()).toEqual([]);
    await age(saga.db, LONG);
    expect(await saga.stall()).toMatchObject({ work: ['commands'], error: 'disk full' });
  });

  it("is reported while someone's lock holds the worker up", async () => {
    const saga = await start(QUICK);
    await saga.deliver(began('a'));
    const holder = await saga.db.client();
    await holder.query('begin');
    await holder.query(native('select saga_id from saga_instances for update'));
    await saga.run();
    onTestFinished(() => holder.query('rollback'));
    await saga.publish(noted('a', 'next'));
    await expect.poll(saga.causes).toContain('stalled');

    await holder.query('rollback');
    await expect.poll(saga.causes).toEqual([]);
  });

  it('does not keep health waiting behind a lock on a whole table', async () => {
    const saga = await start();
    const holder = await saga.db.client();
    await holder.query(
      byDialect({ postgres: 'begin; lock table sagaline_outbox', mysql: 'lock tables sagaline_outbox write' }),
    );
    const health = await saga.health();
    await holder.query(byDialect({ postgres: 'rollback', mysql: 'unlock tables' }));
    expect(health).toMatchObject({ status: 'DOWN', causes: [{ message: expect.stringContaining('holds its locks') }] });
  }, 30_000);

  it('has the error of a commit that is always refused, which is logged once', async () => {
    const saga = await start(QUICK);
    // Each commit loses a deadlock.
    await saga.db.runScript(
      byDialect({
        postgres: `create function refuse() returns trigger language plpgsql as $$ begin raise deadlock_detected using message = 'Refused.'; end $$;
          create trigger refuse before insert on sagaline_history for each row execute function refuse()`,
        mysql: `create trigger refuse before insert on sagaline_history for each row
          signal sqlstate '40001' set mysql_errno = 1213, message_text = 'Refused.'`,
      }),
    );
    await saga.run();
    await saga.publish(began('a'));
    await expect
      .poll(async () => (await saga.health()).causes[0]?.message)
      .toMatch(/is stalled: .* The last error: .*Refused\./);
    expect(saga.lines.filter(({ msg }) => msg.includes('refused'))).toMatchObject([
      { level: 'error', loop: 'saga/recorder' },
    ]);

    await saga.db.runScript(byDialect({ postgres: 'drop function refuse cascade', mysql: 'drop trigger refuse' }));
    await expect.poll(saga.causes).toEqual([]);
  });

  // MySQL's triggers cannot drop a write.
  byDialect({ postgres: it, mysql: () => {} })(
    'is one instance that can never be saved, while others are',
    async () => {
      const saga = await start({ ...QUICK, 'handler-timeout': '500ms' });
      await saga.deliver(began('a'));
      await saga.db.runScript(
        `create function lose() returns trigger language plpgsql as $$ begin return null; end $$;
       create trigger lose before update on saga_instances for each row execute function lose()`,
      );
      await saga.run();
      await saga.publish(noted('a', 'next'));
      let sent = 0;
      await expect
        .poll(() => saga.publish(began(sent++)).then(saga.stall), { interval: 100 })
        .toMatchObject({ work: ['messages'], error: expect.stringContaining('"a" ends in a version conflict') });
    },
  );

  it('makes a refused loop back off, however often it is woken', async () => {
    const { engine } = await start();
    const controller = new AbortController();
    const steps = [];
    async function step() {
      if (steps.push(performance.now()) === 7) controller.abort();
      setImmediate(() => engine.wakeups.emit('consumers'));
      throw new StaleError('Refused.');
    }
    await runLoop(engine, { name: 'test', wakesOn: 'consumers', step, stop: async () => {} }, controller.signal, false);
    // A busy machine only makes it longer.
    expect(steps[6] - steps[5]).toBeGreaterThan(300);
  });

  it.each([
    ['warn', OvertakenError],
    ['error', StaleError],
  ])('logs a run of refusals as %s, by whether operators caused them', async (level, Refusal) => {
    const { engine, lines } = await start();
    const controller = new AbortController();
    let steps = 0;
    async function step() {
      if (++steps === 6) controller.abort();
      throw new Refusal('Refused.');
    }
    await runLoop(engine, { name: 'test', step, stop: async () => {} }, controller.signal, false);
    expect(lines.filter(({ loop }) => loop === 'test')).toMatchObject([{ level }]);
  });

  describe('is not', () => {
    it('a pause, a halt, or the moment after either', async () => {
      const on = (note) => (note === 'fail' ? Promise.reject(new Error('no')) : undefined);
      const saga = await start({ 'retry.max-attempts': 1 }, { on });
      await saga.call('pause', { type });
      await saga.publish(began('a', 'fail'));
      await age(saga.db, LONG);
      expect(await saga.causes()).toEqual([]);
      await saga.call('resume', { type });
      expect(await saga.causes()).toEqual([]);

      await saga.settle('consumer');
      await saga.publish(began('b'));
      await age(saga.db, LONG);
      expect(await saga.causes()).toEqual(['halt']);
      await saga.call('retry', { type });
      expect(await saga.causes()).toEqual([]);
    });

    it('a dead letter, or what waits behind one', async () => {
      const fail = () => Promise.reject(new Error('no'));
      const saga = await start(
        { 'retry.max-attempts': 1, 'error-handler': 'dead-letter-key' },
        { on: (note) => (note === 'fail' ? fail() : undefined), run: fail },
        { 'commands.retry.max-attempts': 1, 'saga.deadlines.polling.interval': '10m' },
      );
      await saga.deliver(began('a', 'schedule'), noted('a', 'fail'), noted('a', 'next'), began('b', 'send'));
      await saga.settle('outbox');
      await expect.poll(() => outbox(saga.db)).toMatchObject([{ status: 'dead-lettered' }]);
      await saga.deliver(noted('b', 'send, schedule'), noted('a', 'later'));
      for (const loop of ['outbox', 'deadlines']) await saga.settle(loop);
      await age(saga.db, 300);
      expect(await saga.causes()).toEqual([]);
    });

    it('a retry that is not due, a hold, or a partition that an unreadable event blocks', async () => {
      const fail = () => Promise.reject(new Error('no'));
      const retry = { 'initial-delay': '1h', 'max-delay': '1h' };
      const saga = await start(
        { retry, partitions: 1, 'start-timeout': '1h' },
        { on: (note) => (note === 'fail' ? fail() : undefined), run: fail },
        { 'commands.retry': retry },
      );
      await saga.deliver(began('a', 'fail'), noted('early', 'held'), began('b', 'send'));
      await saga.deliver(Began({ note: 'no id' }), began('c'));
      await saga.settle('outbox');
      await expect.poll(() => outbox(saga.db)).toMatchObject([{ attempts: 1 }]);
      expect((await undelivered(saga.db)).map(({ reason }) => reason).sort()).toEqual([
        'awaiting-start',
        'handler-error',
        'missing-id',
      ]);
      await age(saga.db, 1200);
      expect(await saga.causes()).toEqual([]);
    });

    it('slow handlers in every slot, which status shows, until their timeout has passed', async () => {
      const slow = gate();
      const saga = await start({ 'concurrency-limit': 2, 'handler-timeout': '10m' }, { on: slow.pass });
      onTestFinished(slow.open);
      await saga.deliver(...range(4).map((n) => began(n)));
      await age(saga.db, 300);
      await expect
        .poll(() => saga.step('consumer').then(() => saga.call('sagas')))
        .toMatchObject({ items: [{ fullWorkers: [{ worker: 'by-hand' }] }] });
      expect(await saga.causes()).toEqual([]);
      await age(saga.db, 40);
      expect(viewSagas(await saga.call('sagas')).at(-1)).toMatch(/all slots of worker by-hand for \d{2,}s/);

      await age(saga.db, 600);
      expect(await saga.causes()).toEqual(['stalled']);
      slow.open();
      await expect
        .poll(() => saga.settle('consumer').then(() => saga.call('sagas')))
        .toEqual({
          items: [{ type, state: 'running', lag: 0, undelivered: 0, instances: { active: 4, ended: 0 } }],
          next: null,
          stranded: [],
        });
    });

    it('a slow command within its timeout, with others behind it', async () => {
      const slow = gate();
      const saga = await start({}, { run: slow.pass, handle: { timeout: '10m' } }, { 'commands.concurrency-limit': 1 });
      onTestFinished(slow.open);
      await saga.deliver(began('a', 'send'), began('b', 'send'));
      await saga.step('outbox');
      await slow.entered;
      await age(saga.db, 300);
      expect(await saga.causes()).toEqual([]);
    });

    it('events that wait for a slow command that is isolated, until its timeout has passed', async () => {
      const slow = gate();
      const saga = await start({}, { run: slow.pass, handle: { timeout: '10m' } });
      onTestFinished(slow.open);
      await saga.deliver(began('a', 'send'));
      await saga.db.query('update sagaline_outbox set suspect = true, unfinished_runs = 1');
      await saga.step('outbox');
      await slow.entered;
      await saga.publish(began('b'));

      await age(saga.db, 300);
      await saga.db.query(`update sagaline_outbox set due_at = now() + interval '1 hour'`);
      expect(await saga.causes()).toEqual([]);

      await age(saga.db, 1200);
      expect((await saga.stall()).work).toContain('events');
    });

    it('an old backlog that moves', async () => {
      const slow = gate();
      const saga = await start(
        { 'polling.batch-size': 2, 'deadline-order': 'independent' },
        { run: (note) => (note === 'send first' ? undefined : slow.pass()) },
        { 'commands.concurrency-limit': 1 },
      );
      onTestFinished(slow.open);
      await saga.deliver(began('first', 'send first'));
      await saga.deliver(...range(6).map((n) => began(n, 'send, schedule')));
      await saga.publish(range(20).map((n) => began(`new-${n}`)));
      await saga.engine.storage.numberEvents();
      await age(saga.db, 3600);
      expect((await saga.stall()).work).toEqual(['events', 'deadlines', 'commands']);

      for (const loop of ['consumer', 'deadlines', 'outbox']) await saga.step(loop);
      await expect.poll(saga.causes).toEqual([]);
      expect((await saga.call('consumer', { type })).lag).toBeGreaterThan(10);
      expect((await saga.call('deadlines')).items.length).toBeGreaterThan(2);
      expect((await outbox(saga.db)).length).toBeGreaterThan(2);
    });

    it("another type's events, or work that has just arrived, even from a long transaction", async () => {
      const saga = await start({ 'lease-timeout': '300ms' });
      const stalls = async () => (await saga.causes()).filter((kind) => kind === 'stalled');
      await saga.publish(Added({ id: 'a', note: 'unread' }));
      await age(saga.db, 3600);
      expect(await stalls()).toEqual([]);
      await saga.publish(began('a'));
      expect(await stalls()).toEqual([]);

      await saga.settle('consumer');
      await age(saga.db, 3600);
      const renewed = () => saga.db.query(`select from sagaline_workers where waited_at > now() - interval '1 minute'`);
      await expect.poll(() => saga.step('consumer').then(renewed)).toHaveLength(1);
      await saga.publish(began('b'));
      await saga.db.query(`update sagaline_capture set stored_at = stored_at - interval '1 hour'`);
      expect(await stalls()).toEqual([]);
    });

    it('a type that is stopped, has only just been started, or has a worker of the first release', async () => {
      const saga = await start();
      await saga.deliver(began('a', 'send'));
      await saga.loops.consumer.stop();
      await saga.publish(began('b'));
      await age(saga.db, 3600);
      expect(await saga.causes()).toEqual(['no-worker']);

      const join = {
        sagaType: type,
        generation: 1,
        worker: 'new',
        leaseTimeout: 60_000,
        singleOwner: false,
        inUse: [],
      };
      await saga.engine.storage.sharePartitions({ ...join, waitedAt: null });
      expect(await saga.causes()).toEqual([]);

      await saga.db.query(
        `insert into sagaline_workers (saga_type, worker, joined_at, expires_at) values ('recorder', 'old', now(), now() + interval '1 minute')`,
      );
      await age(saga.db, 3600);
      expect(await saga.causes()).toEqual([]);
      await saga.engine.storage.sharePartitions({ ...join, waitedAt: null });
      await saga.db.query(`delete from sagaline_workers where worker = 'old'`);
      expect(await saga.causes()).toEqual([]);
      await age(saga.db, LONG);
      expect(await saga.causes()).toEqual(['stalled']);
    });

    it('work that waits for the next function that does not linger', async () => {
      const saga = await start({ 'polling.linger': '5s' });
      await saga.deliver(began('a', 'schedule'), began('b', 'send'));
      await saga.loops.consumer.stop();
      await age(saga.db, 130);
      expect(await saga.causes()).toEqual([]);
      await age(saga.db, 60);
      expect(await saga.causes()).toEqual(['stalled']);
    });
  });
});
