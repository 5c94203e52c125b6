import { setTimeout as sleep } from 'node:timers/promises';
import { NonRetryableError, RetryAfterError } from 'sagaline';
import { describe, expect, it, onTestFinished } from 'vitest';
import { factsOf } from '../../../lib/delivery/groups.js';
import { MAX_WAIT } from '../../../lib/runtime/commands/claimed-ahead.js';
import { HeldClaims } from '../../../lib/runtime/commands/held-claims.js';
import { runIsolated } from '../../../lib/runtime/crashes/isolation.js';
import { groupTerms } from '../../../lib/runtime/engine/group-terms.js';
import { runLoop } from '../../../lib/runtime/loops/loop.js';
import { createAppDatabase, describePostgres, describeServer } from '../../support/database.js';
import { embeddedUrl } from '../../support/embedded.js';
import { gate, open, openLoops, outbox, range } from '../../support/engine.js';
import { groupsApp, notes, Ordered, orders } from '../../support/groups-app.js';

/** Workers whose command loops start when asked, so that a backlog can be there first. */
async function shop(run, settings = {}, { workers = 1, chargeOptions = {} } = {}) {
  const db = await createAppDatabase();
  const app = groupsApp(run, chargeOptions);
  const producer = await open(app, db);
  const all = [];
  for (const index of range(workers)) all.push(await openLoops(db, app, settings, `worker-${index}`));
  const [{ engine, settle }] = all;
  return {
    db,
    engine,
    storage: engine.storage,
    step: () => all[0].step('outbox'),
    async order(events) {
      await producer.publish(events);
      await settle('consumer');
    },
    start() {
      const stopping = new AbortController();
      const loops = all.map((each) => runLoop(each.engine, each.loops.outbox, stopping.signal, true));
      const stop = () => stopping.abort() ?? Promise.all(loops);
      onTestFinished(async () => void (await stop()));
      return stop;
    },
    psp: async () =>
      factsOf(await engine.storage.readGroups({ sagas: [{ sagaType: 'order' }], groups: groupTerms(engine) }), 'psp'),
    emptied: () => expect.poll(() => outbox(db)).toEqual([]),
    claimed: async () => (await db.query('select seq from sagaline_outbox where claim is not null')).length,
  };
}

const psp = (keys) => ({ 'commands.groups.psp': keys });

describeServer('command groups', () => {
  describe('limits', () => {
    it('hold max-in-flight across workers and across the types of the group', async () => {
      const held = gate();
      let [inFlight, peak] = [0, 0];
      const run = async () => {
        peak = Math.max(peak, ++inFlight);
        await held.pass();
        await new Promise(setImmediate);
        inFlight--;
      };
      const { order, start, emptied } = await shop(run, psp({ 'max-in-flight': 4 }), { workers: 3 });
      await order([...orders('Charge', notes('c', 40)), ...orders('Refund', notes('r', 40))]);
      start();
      await expect.poll(() => inFlight).toBeGreaterThanOrEqual(4);
      held.open();
      await emptied();
      expect(peak).toBe(4);
    });

    it('space the starts of all workers by the rate, retries included', async () => {
      const starts = [];
      const run = (_, { attempt }) => starts.push(Date.now()) && attempt === 1 && Promise.reject(new Error('once'));
      const { order, start, emptied } = await shop(run, psp({ rate: '40/s' }), { workers: 3 });
      await order(orders('Charge', notes('c', 20)));
      const before = Date.now();
      start();
      await emptied();
      // Load can only make a start later, so this bound is exact: the first three may come at once.
      expect(starts).toHaveLength(40);
      expect(starts.filter((at, index) => at - before < (index - 2) * 25)).toEqual([]);
    });

    it('refuse a claim that was decided before another worker took the room', async () => {
      const { order, engine, claimed } = await shop(() => {}, psp({ 'max-in-flight': 2 }));
      await order(orders('Charge', notes('c', 9)));
      const [one, other] = range(2).map(
        () => new HeldClaims(engine, new Map([['order', 1]]), ['order'], new AbortController().signal),
      );
      await Promise.all([one.view.refresh(), other.view.refresh()]);
      expect((await one.claimInGroup('psp', 9)).commands).toHaveLength(2);
      expect((await other.claimInGroup('psp', 9)).commands).toEqual([]);
      expect([other.view.allowance('psp').waitsFor, await claimed()]).toEqual(['max-in-flight', 2]);
    });

    it("count a worker's claims that ran out in an outage, which it now renews", async () => {
      const hang = gate();
      const { order, step, db, claimed } = await shop(hang.pass, psp({ 'max-in-flight': 2 }));
      onTestFinished(hang.open);
      await order(orders('Charge', notes('c', 9)));
      await step();
      await db.query('update sagaline_outbox set due_at = sent_at where claim is not null');
      await step();
      expect(await claimed()).toBe(2);
    });

    it('are not used by a worker that runs a handler isolated, whose starts would then come together', async () => {
      const isolated = gate();
      const { order, step, start, claimed, emptied } = await shop(() => {}, psp({ rate: '100/s' }));
      onTestFinished(isolated.open);
      await order(orders('Charge', notes('c', 3)));
      void runIsolated(isolated.pass);
      await isolated.entered;
      await step();
      expect(await claimed()).toBe(0);
      start();
      isolated.open();
      await emptied();
    });

    it('give freed room at once, though claims have found nothing for long', async () => {
      const { order, engine } = await shop(() => {}, psp({ 'max-in-flight': 2 }));
      await order(orders('Charge', ['a']));
      const claims = new HeldClaims(engine, new Map([['order', 1]]), ['order'], new AbortController().signal);
      await claims.view.refresh();
      const [command] = (await claims.claimInGroup('psp', 1)).commands;
      for (const _ of range(10)) claims.view.noteClaim('psp', claims.view.facts('psp').revision);
      await claims.run(command, () => {});
      expect(claims.view.allowance('psp').room).toBeGreaterThan(0);
    });

    it('keep a slow rate through a restart, and give way at once to a faster one', async () => {
      const ran = [];
      const { order, start, db } = await shop((note) => ran.push(note), psp({ rate: '1/h' }));
      await order(orders('Charge', ['a', 'b']));
      const stop = start();
      await expect.poll(() => ran).toEqual(['a']);
      await stop();

      const app = groupsApp((note) => ran.push(note));
      await (await openLoops(db, app, psp({ rate: '1/h' }))).settle('outbox');
      expect(await db.query('select seq from sagaline_outbox where begun and claim is not null')).toEqual([]);
      await (await open(app, db, psp({ rate: '100/s' }))).drain();
      expect(ran).toEqual(['a', 'b']);
    });
  });

  describe('slots', () => {
    it.each([{}, { 'max-in-flight': 50 }])("are never all one group's, with %j", async (keys) => {
      const ran = [];
      const hang = gate();
      const { order, start } = await shop((note) => ran.push(note) && note[0] === 'c' && hang.pass(), psp(keys));
      await order([...orders('Charge', notes('c', 10)), ...orders('Refund', notes('cr', 10))]);
      start();
      await expect.poll(() => ran).toHaveLength(3);
      await order(orders('Mail', notes('m', 5)));
      await expect.poll(() => ran.slice(3)).toEqual(notes('m', 5));
      hang.open();
    });

    it.each([{}, { 'max-in-flight': 50 }])(
      "are there for a retry while another group's hang, with %j",
      async (keys) => {
        const ran = [];
        const hang = gate();
        const run = (note, { attempt }) =>
          ran.push(note) && (note === 'm' ? attempt === 1 && Promise.reject(new Error('once')) : hang.pass());
        const { order, start, db } = await shop(run, { 'commands.groups.Mail': keys });
        await order(orders('Charge', notes('c', 10)));
        await db.query('update sagaline_outbox set attempts = 1');
        start();
        onTestFinished(hang.open);
        await expect.poll(() => ran).toHaveLength(3);
        await order(orders('Mail', ['m']));
        await expect.poll(() => ran.slice(3)).toEqual(['m', 'm']);
      },
    );

    it.each([{}, { 'max-in-flight': 50 }])('go to the group with the fewest running, with %j', async (keys) => {
      const ran = [];
      const hang = gate();
      const { order, start } = await shop((note) => ran.push(note[0]) && hang.pass(), psp(keys));
      await order(orders('Mail', notes('m', 10)));
      await order(orders('Charge', notes('c', 10)));
      start();
      await expect.poll(() => ran).toHaveLength(4);
      expect(ran.sort().join('')).toBe('ccmm');
      hang.open();
    });

    it.each([{}, { 'max-in-flight': 50 }])("reach a group behind another's quick backlog, with %j", async (keys) => {
      const ran = [];
      const { order, start, emptied } = await shop((note) => ran.push(note), {
        ...psp(keys),
        'commands.concurrency-limit': 1,
      });
      await order(orders('Mail', notes('m', 150)));
      await order(orders('Charge', ['c']));
      start();
      await emptied();
      expect(ran.indexOf('c')).toBeLessThan(100);
    });

    it("outnumber the pool's connections", async () => {
      const hang = gate();
      let inFlight = 0;
      const settings = { 'commands.concurrency-limit': 31, 'saga.storage.pool-size': 3 };
      const { order, start, emptied } = await shop(() => ++inFlight && hang.pass(), settings);
      await order(orders('Mail', notes('m', 30)));
      start();
      await expect.poll(() => inFlight).toBe(30);
      hang.open();
      await emptied();
    });
  });

  describe('a pause', () => {
    it('holds its own group at no cost, and what is behind it in a lane, until it is resumed', async () => {
      const ran = [];
      const { order, start, storage, db, emptied } = await shop((note) => ran.push(note));
      await storage.pauseGroup('psp');
      const sends = [
        { type: 'Charge', note: 'charge' },
        { type: 'Mail', note: 'receipt' },
        { type: 'Mail', note: 'aside', lane: 'other' },
      ];
      await order([Ordered({ id: 'a', sends }), ...orders('Mail', ['mail'])]);
      start();
      await expect.poll(() => outbox(db)).toMatchObject([{ attempts: 0 }, { attempts: 0 }]);
      expect(ran.splice(0).sort()).toEqual(['aside', 'mail']);
      await storage.resumeGroup('psp');
      await emptied();
      expect(ran).toEqual(['charge', 'receipt']);
    });

    it('has the commands that were claimed ahead given back, as not begun', async () => {
      const hang = gate();
      let ran = 0;
      let isHanging = false;
      const run = async () => {
        ran++;
        isHanging ||= (await claimed()) > 5;
        if (isHanging) await hang.pass();
      };
      const { order, start, storage, db, claimed } = await shop(run, { 'commands.concurrency-limit': 1 });
      await order(orders('Charge', notes('c', 400)));
      start();
      await hang.entered;
      await storage.pauseGroup('psp');
      await expect.poll(claimed).toBe(1);
      const before = ran;
      hang.open();
      await expect.poll(claimed).toBe(0);
      expect([ran, await db.query('select seq from sagaline_outbox where begun')]).toEqual([before, []]);
    });
  });

  describe('a claim whose reply comes late', () => {
    it.each([
      ['the group was paused', ({ storage }) => storage.pauseGroup('psp'), []],
      ['the group was postponed', ({ storage }) => storage.postponeGroup('psp', 3_600_000), []],
      ['another worker took it over', ({ db }) => db.query(`update sagaline_outbox set claim = 'other'`), []],
      ['nothing happened', () => {}, ['a']],
    ])('is checked before its command starts, when %s meanwhile', async (_, meanwhile, expected) => {
      const ran = [];
      const made = await shop((note) => ran.push(note));
      await made.order(orders('Charge', ['a']));
      const { claimCommands } = made.storage;
      made.storage.claimCommands = async (request) => {
        const reply = await claimCommands(request);
        await Promise.all([meanwhile(made), sleep(MAX_WAIT + 10)]);
        return reply;
      };
      const claims = new HeldClaims(made.engine, new Map([['order', 1]]), ['order'], new AbortController().signal);
      const [command] = (await claims.claim({ limit: 1 })).commands;
      await claims.run(command, () => {});
      expect(ran).toEqual(expected);
      expect(await made.db.query(`select seq from sagaline_outbox where begun and claim is null`)).toEqual([]);
    });
  });

  describe('RetryAfterError', () => {
    it('rolls back, costs no attempt, and runs again no sooner than asked', async () => {
      const runs = [];
      const run = async (_, ctx) => {
        if (runs.push([ctx.attempt, Date.now()]) > 4) return;
        await ctx.publish(orders('Mail', ['never']));
        throw new RetryAfterError('150ms');
      };
      const { order, start, emptied, db, psp: read } = await shop(run, psp({ 'breaker.failures': 1 }));
      await order(orders('Charge', ['a']));
      start();
      await emptied();
      expect(runs.map(([attempt]) => attempt)).toEqual([1, 1, 1, 1, 1]);
      expect(runs.filter(([, at], index) => at - (runs[index - 1]?.[1] ?? 0) < 149)).toEqual([]);
      expect([await db.query('select id from sagaline_capture'), (await read()).failures]).toMatchObject([[{}], 0]);
    });

    it('costs attempts after max-wait, so that the command ends', async () => {
      const attempts = [];
      const run = (_, ctx) =>
        attempts.push(ctx.attempt) && Promise.reject(new RetryAfterError(0, { cause: new Error('429') }));
      const { order, start, db } = await shop(run, { 'commands.max-wait': '50ms' });
      await order(orders('Charge', ['a']));
      start();
      await expect
        .poll(() => outbox(db))
        .toMatchObject([{ status: 'dead-lettered', error: expect.stringContaining('429') }]);
      expect(attempts).toEqual([1, 1, 2, 3]);
    });

    it('with wholeGroup holds the group, until then or a resume, and no other', async () => {
      const ran = [];
      const run = (note) => ran.push(note) === 1 && Promise.reject(new RetryAfterError('1h', { wholeGroup: true }));
      const { order, start, storage, db } = await shop(run, { 'commands.concurrency-limit': 1 });
      await order([...orders('Charge', ['a']), ...orders('Refund', ['b'])]);
      start();
      await expect.poll(() => outbox(db)).toContainEqual(expect.objectContaining({ error: 'Asked to retry after 1h' }));
      await storage.postponeGroup('psp', 1);
      await order(orders('Mail', ['mail']));
      await expect.poll(() => ran.slice(1)).toEqual(['mail']);
      await storage.resumeGroup('psp');
      await expect.poll(() => ran.toSorted()).toEqual(['a', 'b', 'mail']);
    });
  });

  describe('the breaker', () => {
    const BREAKER = psp({ 'breaker.failures': 3 });

    it('rides out an outage with one probe at a time, each of another command, and no attempt spent', async () => {
      const probes = [];
      const done = [];
      let [isDown, inFlight, peak] = [true, 0, 0];
      const run = async (note) => {
        if (!isDown) return done.push(note);
        const { openedAt, probes: before } = await read();
        // One that started before it opened is no probe.
        if (openedAt !== null && before > 0) peak = Math.max(peak, ++inFlight, probes.push(note) && 0);
        await new Promise(setImmediate);
        inFlight = 0;
        throw new Error('503');
      };
      const { order, start, emptied, db, psp: read } = await shop(run, BREAKER, { workers: 3 });
      await order(orders('Charge', notes('c', 80)));
      start();
      await expect.poll(() => probes.length).toBeGreaterThan(15);
      const during = await outbox(db);
      expect(await read()).toMatchObject({ error: '503', isRestricted: true });
      isDown = false;
      await emptied();

      expect([peak, new Set(probes).size]).toEqual([1, probes.length]);
      expect(during.reduce((sum, { attempts }) => sum + attempts, 0)).toBeLessThanOrEqual(4);
      expect(done.sort()).toEqual(notes('c', 80).sort());
      await expect.poll(read).toMatchObject({ failures: 0, openedAt: null, isRestricted: false });
    });

    it('is closed by the first healthy command behind poisonous ones, which then end as dead letters', async () => {
      const ran = [];
      const run = (note) => ran.push(note) && note !== 'good' && Promise.reject(new Error('bad card'));
      const { order, start, db, psp: read } = await shop(run, psp({ 'breaker.failures': 5 }));
      await order(orders('Charge', notes('bad', 5)));
      start();
      await expect.poll(async () => (await read()).probes).toBeGreaterThan(5);
      await order(orders('Charge', ['good']));
      const before = ran.length;
      await expect.poll(() => outbox(db)).toMatchObject(range(5).map(() => ({ status: 'dead-lettered', attempts: 3 })));
      expect(ran.indexOf('good')).toBeLessThanOrEqual(before + 1);
      expect(await read()).toMatchObject({ failures: 0, openedAt: null });
    });

    it('counts only failures in a row, and takes a refusal for an answer', async () => {
      const run = (note) => {
        if (note[0] === 'f') throw new Error('503');
        if (note[0] === 'r') throw new NonRetryableError('declined');
      };
      const settings = { ...psp({ 'breaker.failures': 3, 'retry.max-attempts': 1 }), 'commands.concurrency-limit': 1 };
      const {
        order,
        start,
        db,
        psp: read,
      } = await shop(run, settings, { chargeOptions: { retry: { maxAttempts: 9 } } });
      for (const note of ['f1', 'f2', 'ok', 'f3', 'f4', 'r', 'f5', 'f6']) await order(orders('Charge', [note]));
      start();
      await expect.poll(() => outbox(db)).toMatchObject(range(7).map(() => ({ status: 'dead-lettered', attempts: 1 })));
      expect(await read()).toMatchObject({ failures: 2, openedAt: null });
    });

    it('counts every one of many failures that come at once', async () => {
      const { engine, psp: read } = await shop(() => {}, psp({ 'breaker.failures': 24 }));
      const failed = { kind: 'failed', error: '503', isFirst: true, isProbe: false, backoff: () => 1 } as const;
      const views = range(12).map(
        () => new HeldClaims(engine, new Map(), ['order'], new AbortController().signal).view,
      );
      await Promise.all([...views, ...views].map((view) => view.report('psp', failed)));
      expect(await read()).toMatchObject({ failures: 24, isRestricted: true });
    });

    it('lets failures cost attempts again after max-wait', async () => {
      const run = () => Promise.reject(new Error('503'));
      const { order, start, db, psp: read } = await shop(run, psp({ 'breaker.failures': 1, 'max-wait': '100ms' }));
      await order(orders('Charge', ['a', 'b']));
      start();
      await expect.poll(() => outbox(db)).toMatchObject(range(2).map(() => ({ status: 'dead-lettered', attempts: 3 })));
      expect((await read()).openedAt).not.toBeNull();
    });
  });
});

describePostgres('the embedded database', () => {
  it('runs a group that has limits and a breaker', async () => {
    const ran = [];
    const run = (note) => ran.push(note) <= 6 && Promise.reject(new Error('503'));
    const settings = psp({ rate: '100/s', 'max-in-flight': 1, 'breaker.failures': 1 });
    const connection = await open(groupsApp(run), embeddedUrl(), settings);
    await connection.publish(orders('Charge', ['a', 'b']));
    expect([await connection.drain(), ran.length]).toEqual([{ blocked: [] }, 8]);
  });
});
