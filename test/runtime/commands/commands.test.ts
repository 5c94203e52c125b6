import { once } from 'node:events';
import { expect, it, onTestFinished, vi } from 'vitest';
import { NonRetryableError, SagalineError } from '../../../lib/index.js';
import { byDialect, createAppDatabase, describeServer, native } from '../../support/database.js';
import { gate, openLoops, openRecorder, outbox, range } from '../../support/engine.js';
import { began, closed, Do, noted } from '../../support/recorder.js';

const book = (note, ctx) =>
  ctx.db.query(native('insert into booked (saga_id, note) values ($1, $2)'), [ctx.saga.id, note]);

/** An app whose saga sends a command for each word of a note that begins with "do". */
async function sending(hooks, settings?) {
  const db = await createAppDatabase();
  await db.query('create table booked (seq serial, saga_id text, note text)');
  function on(note, ctx) {
    const [verb, ...words] = note.split(' ');
    if (verb === 'do') for (const word of words) ctx.send(Do({ note: word }));
  }
  const booked = async (id = 'k') =>
    (await db.query('select note from booked where saga_id = $1 order by seq', [id])).map((row) => row.note);
  return { db, booked, app: await openRecorder(db, { on, run: book, ...hooks }, settings), on };
}

const countClaims = async (db) => (await db.query('select seq from sagaline_outbox where claim is not null')).length;

/** An outbox, stepped by hand, whose handlers are held while the commands it claimed ahead have waited a second. */
async function heldWithClaimsAhead() {
  const held = gate();
  const seen = { calls: 0 };
  const { db, app } = await sending(
    { run: () => ++seen.calls > 8 && held.pass() },
    { 'saga.consumer.lease-timeout': '1h' },
  );
  await app.publish(range(100).map((id) => began(id, 'do a')));
  const { step, settle } = await openLoops(db, app.app, { 'saga.consumer.lease-timeout': '1h' });
  await settle('consumer');
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now());
  onTestFinished(() => held.open() ?? clock.mockRestore());
  const isHeld = async () => (await step('outbox')) && seen.calls >= 12 && (await countClaims(db)) > 4;
  await expect.poll(isHeld).toBe(true);
  clock.mockReturnValue(performance.now() + 1000);
  return { db, held, seen, step };
}

describeServer('commands', () => {
  it("runs each instance's commands once and in order, across workers and retries", async () => {
    async function run(note, ctx) {
      await book(note, ctx);
      if (ctx.attempt === 1 && note % 4 === 0) throw new Error('flaky');
    }
    const { db, app, booked, on } = await sending({ run }, { 'saga.consumer.polling.batch-size': 7 });
    (await openRecorder(db, { on, run })).start();
    await app.publish(range(6).flatMap((n) => range(8).map((id) => began(id, `do ${2 * n} ${2 * n + 1}`))));
    await app.drain();
    for (const id of range(8)) expect(await booked(id)).toEqual(range(12).map(String));
  });

  it('gives back the commands it claimed ahead when its handlers turn slow, so that another worker runs them', async () => {
    const held = gate();
    let calls = 0;
    const { db, app, on } = await sending(
      { run: () => ++calls > 40 && held.pass() },
      { 'saga.consumer.lease-timeout': '1h' },
    );
    await app.publish(range(200).map((id) => began(id, 'do a')));
    app.start();
    await held.entered;
    await expect.poll(() => calls).toBe(44);

    (await openRecorder(db, { on })).start();

    await expect.poll(async () => (await outbox(db)).length).toBe(4);
    held.open();
  });

  it('starts no command that has waited too long, even if its loop is stalled', async () => {
    const { db, held, seen } = await heldWithClaimsAhead();
    held.open();
    await expect.poll(() => countClaims(db)).toBe(0);
    expect(seen.calls).toBe(12);
  });

  it('gives back a command that waits to run alone when it stops, no more suspect than it was', async () => {
    const held = gate();
    const { db, app } = await sending({ run: held.pass });
    await app.publish(began('slow', 'do a'));
    app.start();
    await held.entered;
    const other = await sending({});
    await other.app.publish(began('k', 'do a'));
    const { settle, loops } = await openLoops(other.db, other.app.app);
    await settle('consumer');
    await other.db.query('update sagaline_outbox set suspect = true, unfinished_runs = 1');
    await settle('outbox');

    await loops.outbox.stop();

    expect(await other.db.query('select claim, attempts, unfinished_runs from sagaline_outbox')).toEqual([
      { claim: null, attempts: 0, unfinished_runs: 1 },
    ]);
    expect([await other.booked(), await countClaims(db)]).toEqual([[], 1]);
    held.open();
  });

  it('clears a command of suspicion once a run of it has ended', async () => {
    const { db, app } = await sending({ run: () => Promise.reject(new NonRetryableError('no')) });
    await app.publish(began('k', 'do a'));
    await (await openLoops(db, app.app)).settle('consumer');
    await db.query(`update sagaline_outbox set claim = 'dead'`);
    await app.drain();
    expect(await db.query('select attempts, suspect from sagaline_outbox')).toEqual([{ attempts: 1, suspect: false }]);
  });

  it('keeps its last slot from retries that hang', async () => {
    const held = gate();
    const run = (note, ctx) => (note === 'hang' ? held.pass() : book(note, ctx));
    const { db, app, booked } = await sending({ run, handle: { timeout: '1h' } });
    await app.publish([...range(30).map((id) => began(id, 'do hang')), began('k', 'do a')]);
    await (await openLoops(db, app.app)).settle('consumer');
    await db.query(`update sagaline_outbox set attempts = 1 where saga_id <> 'k'`);
    await db.query(`update sagaline_outbox set due_at = now() where saga_id = 'k'`);
    onTestFinished(held.open);

    app.start();

    await expect.poll(booked, { timeout: 10_000 }).toEqual(['a']);
  });

  it('leaves no claim behind when it stops among quick handlers', async () => {
    const held = gate();
    let calls = 0;
    const run = (_, { signal }) => ++calls > 40 && Promise.race([held.pass(), once(signal, 'abort')]);
    const { db, app } = await sending({ run });
    await app.publish(range(200).map((id) => began(id, 'do a')));
    app.start();
    await held.entered;

    await app.close();

    expect(await db.query('select seq from sagaline_outbox where claim is not null')).toEqual([]);
  });

  it("rolls a failed attempt's writes and events back, and keeps the command's id", async () => {
    const ids = [];
    async function run(note, ctx) {
      ids.push(ctx.commandId);
      await book(note, ctx);
      await ctx.append('s', noted('k', `appended ${ctx.attempt}`), { expectedVersion: 0 });
      await ctx.publish(noted('k', `published ${(await ctx.readStream('s')).length}`));
      if (ctx.attempt === 1) throw new Error('flaky');
    }
    const { app, booked } = await sending({ run });
    await app.publish(began('k', 'do a'));
    await app.drain();
    expect(await booked()).toEqual(['a']);
    expect(await app.seen('k')).toEqual(['do a', 'appended 2', 'published 1']);
    expect(ids).toEqual([ids[0], ids[0]]);
  });

  it('takes effect once when its claim runs out while it is still running', async () => {
    const first = gate();
    let runs = 0;
    const run = async (note, ctx) => (await book(note, ctx)) && ++runs === 1 && first.pass();
    const { db, app, booked } = await sending({ run });
    await app.publish(began('k', 'do a'));
    const frozen = await openLoops(db, app.app);
    await frozen.settle('consumer');
    await frozen.step('outbox');
    await first.entered;
    await frozen.loops.consumer.stop();

    await db.query('update sagaline_outbox set due_at = now()');
    await app.drain();
    first.open();
    await frozen.loops.outbox.stop();

    expect({ runs, booked: await booked() }).toEqual({ runs: 2, booked: ['a'] });
  });

  it('renews the claim of a handler that outlasts the lease', async () => {
    const slow = gate();
    let runs = 0;
    const { db, app } = await sending({ run: () => ++runs && slow.pass() }, { 'saga.consumer.lease-timeout': '1s' });
    await app.publish(began('k', 'do a'));
    app.start();
    await expect
      .poll(() => db.query(`select from sagaline_outbox where due_at > sent_at + interval '2.2 seconds'`))
      .toHaveLength(1);
    slow.open();
    await expect.poll(() => outbox(db)).toEqual([]);
    expect(runs).toBe(1);
  });

  it("dead-letters by the handler's own retry, ahead of the instance's later commands", async () => {
    const run = (note, ctx) => (note === 'bad' ? Promise.reject(new Error('no')) : book(note, ctx));
    const { db, app, booked } = await sending({ run, handle: { retry: { maxAttempts: 2 } } });
    await app.publish([began('k', 'do bad later'), began('other', 'do fine')]);
    await app.drain();
    await app.publish(noted('k', 'do last'));

    expect(await app.drain()).toEqual({ blocked: [expect.stringContaining('dead-lettered commands')] });

    expect([await booked(), await booked('other')]).toEqual([[], ['fine']]);
    expect(await outbox(db)).toMatchObject([
      { status: 'dead-lettered', attempts: 2, error: 'no' },
      { status: 'pending' },
      { status: 'pending' },
    ]);
  });

  it('tells an active saga once that a command failed, and dead-letters it for an ended one', async () => {
    const run = (note, ctx) => (note === 'bad' ? Promise.reject(new NonRetryableError('no')) : book(note, ctx));
    const { db, app, booked } = await sending({ run, compensates: true });
    await app.publish([began('k', 'do bad next'), began('over', 'do bad'), closed('over')]);
    await app.drain();
    expect(await app.seen('k')).toEqual(['do bad next', 'failed:bad']);
    expect(await booked()).toEqual(['next']);
    expect(await outbox(db)).toMatchObject([{ saga_id: 'over', status: 'dead-lettered', attempts: 1 }]);
  });

  it('dead-letters a failed command whose instance ends before it hears', async () => {
    const { db, app } = await sending({ run: () => Promise.reject(new NonRetryableError('no')), compensates: true });
    await app.publish(began('k', 'do bad'));
    const { settle } = await openLoops(db, app.app);
    await settle('consumer');
    await expect.poll(() => settle('outbox').then(() => outbox(db))).toEqual([]);
    await db.query('update saga_instances set ended_at = now()');
    await settle('consumer');
    expect(await outbox(db)).toMatchObject([{ status: 'dead-lettered', error: 'no' }]);
  });

  it.each([
    [
      'hangs in a statement',
      (ctx) => ctx.db.query(byDialect({ postgres: 'select pg_sleep(60)', mysql: 'select sleep(60)' })),
      /within 100 ms/,
    ],
    [
      'hangs, then writes',
      (ctx) => new Promise((resolve) => ctx.signal.addEventListener('abort', resolve)).then(() => book('late', ctx)),
      /within 100 ms/,
    ],
    [
      'passes too few parameters',
      (ctx) => ctx.db.query('select $1 + 0, $2 + 0', [1]),
      byDialect({ postgres: /parameters/, mysql: /Unknown column/ }),
    ],
    [
      'finds another database down',
      () => Promise.reject(new SagalineError('database-unavailable', 'theirs')),
      /theirs/,
    ],
    ['does not await a failing statement', (ctx) => void ctx.db.query('select * from absent'), /absent/],
    ['does not await a refused event', (ctx) => void ctx.publish(Do({ note: 'no event' })), /Expected an event/],
    ['publishes two events without an array', (ctx) => ctx.publish(noted('k', 'a'), noted('k', 'b')), /in an array/],
    ['gives a bare expected version', (ctx) => ctx.append('s', noted('k', 'n'), 3), /expectedVersion/],
    ['commits by itself', (ctx) => ctx.db.query('/* now */ COMMIT'), /Leave out begin, commit/],
    [
      'commits in a second statement',
      (ctx) => ctx.db.query('select 1; commit'),
      byDialect({ postgres: /multiple commands/, mysql: /syntax.*near 'commit'/ }),
    ],
    ['swallows a failed statement', (ctx) => ctx.db.query('select * from absent').catch(() => {}), /aborted/],
  ])('stores nothing of a handler that %s', async (_, misbehave, error) => {
    const run = (note, ctx) => book(note, ctx).then(() => misbehave(ctx));
    const { db, app, booked } = await sending({
      run,
      handle: { timeout: error.source.includes('100') ? '100ms' : '30s', retry: { maxAttempts: 1 } },
    });
    await app.publish(began('k', 'do a'));
    await app.drain();
    expect(await outbox(db)).toMatchObject([{ status: 'dead-lettered', error: expect.stringMatching(error) }]);
    expect(await booked()).toEqual([]);
  });

  it('commits a handler that catches a version conflict', async () => {
    async function run(note, ctx) {
      await ctx.append('s', noted('k', 'n'), { expectedVersion: 9 }).catch(() => book('caught', ctx));
      try {
        await ctx.append('s', noted('k', 'n'), { expectedVersion: 9 });
      } catch {
        await book(note, ctx);
      }
    }
    const { app, booked } = await sending({ run });
    await app.publish(began('k', 'do a'));
    await app.drain();
    expect(await booked()).toEqual(['caught', 'a']);
  });

  it('gives a command back, at no cost, when its worker stops', async () => {
    const entered = gate();
    async function run(note, ctx) {
      await book(note, ctx);
      entered.pass();
      await new Promise((_, reject) => ctx.signal.addEventListener('abort', reject));
    }
    const { db, app, booked } = await sending({ run });
    await app.publish(began('k', 'do a'));
    const stop = app.start();
    await entered.entered;
    await stop();
    expect(await db.query('select attempts, claim, suspect from sagaline_outbox')).toEqual([
      { attempts: 0, claim: null, suspect: false },
    ]);
    expect(await booked()).toEqual([]);
  });
});
