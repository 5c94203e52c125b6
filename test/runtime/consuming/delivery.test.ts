import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { defineApp, isoDate, saga } from '../../../lib/index.js';
import { byDialect, createAppDatabase, describePostgres, describeServer, fromSql } from '../../support/database.js';
import { gate, open, openLoops, openRecorder, outbox, range, skips, undelivered } from '../../support/engine.js';
import { Began, began, closed, Do, Noted, noted, opened, recorderApp, topics } from '../../support/recorder.js';

const appOf = (definition) =>
  defineApp({ name: 'test', topics, sagas: [definition], settings: { 'saga.consumer.start': 'earliest' } });

describeServer('delivery', () => {
  it('`latest` forgets progress: it starts at the first startup, then keeps its checkpoint', async () => {
    const db = await createAppDatabase();
    const latest = { 'saga.consumer.start': 'latest' };
    await (await openRecorder(db, { type: 'other' })).publish(began('k', 'one'));
    const first = await openRecorder(db, {}, latest);
    await first.publish(began('k', 'two'));
    await first.drain();
    await first.publish(began('k', 'three'));
    await first.close();

    const second = await openRecorder(db, {}, latest);
    await second.drain();

    expect(await second.seen('k')).toEqual(['two', 'three']);
  });

  it('Rolled-back state lingers: a failed attempt leaves no row, and the retry sees untouched state', async () => {
    const db = await createAppDatabase();
    const given = [];
    const app = recorderApp({
      on(note, ctx, state) {
        if (note !== 'flaky') return;
        given.push([...state.seen]);
        state.seen.push('scribble');
        ctx.send(Do({ note: `attempt ${ctx.attempt}` }));
        ctx.schedule('timeout', '1h', { key: ctx.attempt });
        if (ctx.attempt === 1) throw new Error('no');
      },
    });
    const producer = await open(app, db);
    const { settle } = await openLoops(db, app);
    await producer.publish([began('k'), noted('k', 'flaky')]);

    await expect.poll(() => settle('consumer').then(() => given)).toEqual([['began'], ['began']]);

    expect(await db.query('select data from sagaline_outbox')).toEqual([{ data: '{"note":"attempt 2"}' }]);
    expect(await db.query('select key from saga_deadlines')).toEqual([{ key: '2' }]);
    expect((await producer.find(app.sagas[0], 'k')).state.seen).toEqual(['began', 'flaky']);
  });

  it('Reply outruns the start: a command leaves only after its commit, and its reply advances the saga', async () => {
    const db = await createAppDatabase();
    const ran = [];
    const app = await openRecorder(db, {
      on: (note, ctx) => note === 'began' && ctx.send(Do({ note: 'ask' })),
      run: (note, ctx) => ran.push(note) && ctx.publish(noted('k', 'reply')),
    });
    // The commit writes history after the outbox, so it waits here with the command written.
    const blocker = await db.client();
    const { block, waiters } = byDialect({
      postgres: {
        block: 'begin; lock sagaline_history in share mode',
        waiters: `select from pg_locks where relation = 'sagaline_history'::regclass and not granted`,
      },
      mysql: {
        block: 'begin; select * from sagaline_history for update',
        waiters: `select from information_schema.processlist where db = database() and info like 'insert into _sagaline_history%'`,
      },
    });
    await blocker.query(block);
    await app.publish(began('k'));
    app.start();
    await expect.poll(() => db.query(waiters)).toHaveLength(1);
    const other = await openLoops(db, app.app);
    await other.settle('outbox');
    expect(ran).toEqual([]);

    await blocker.query('commit');

    await expect.poll(() => app.seen('k')).toEqual(['began', 'reply']);
    expect(ran).toEqual(['ask']);
  });

  it('Number or string id: 42 and "42" are one instance, and 2^53 + 1 is unusable', async () => {
    const db = await createAppDatabase();
    const on = (note, ctx) => (note === 'began' ? ctx.schedule('timeout', '1h') : ctx.cancel('timeout'));
    const app = await openRecorder(db, { on }, { 'saga.consumer.error-handler': 'dead-letter-key' });
    await app.publish(began(42));
    await app.drain();
    expect(await db.query('select saga_id from saga_deadlines')).toEqual([{ saga_id: '42' }]);

    await app.publish(noted('42', 'cancel'));
    await fromSql(db, 'sagaline_publish', 'Began', '{"id": 9007199254740993, "note": "huge"}');
    await app.drain();

    expect(await db.query('select saga_id from saga_instances')).toEqual([{ saga_id: '42' }]);
    expect(await db.query('select from saga_deadlines')).toEqual([]);
    expect(await undelivered(db)).toMatchObject([{ reason: 'missing-id', error: expect.stringContaining('unusable') }]);
  });

  it('Types lost in JSON: a warm and a fresh process see the same Date, and a bare one fails the startup', async () => {
    const db = await createAppDatabase();
    const at = new Date('2030-01-02T03:04:05.678Z');
    const given = [];
    const dated = (field) =>
      saga('dated', { state: z.object({ when: z.object({ at: field }) }) }).start(Began, { sagaId: 'id' }, (state) => {
        if (state) given.push(state.when.at);
        return { when: { at } };
      });
    for (const events of [[began('k'), began('k')], [began('k')]]) {
      const connection = await open(appOf(dated(isoDate)), db);
      await connection.publish(events);
      await connection.drain();
      await connection.close();
    }
    expect(given).toEqual([at, at]);

    for (const bare of [z.date(), z.map(z.string(), z.string()), z.bigint()]) {
      await expect(open(appOf(dated(bare)), db)).rejects.toMatchObject({
        code: 'startup',
        message: expect.stringContaining('when.at'),
      });
    }
  });

  it.each([
    [true, ['again'], []],
    [false, ['began', 'closed'], ['ended']],
  ])('End, then start again: with restart %s', async (restart, seen, skipped) => {
    const db = await createAppDatabase();
    const hooks = { restart, on: (note, ctx) => note === 'began' && ctx.schedule('timeout', '1h') };
    const first = await openRecorder(db, hooks);
    await first.publish(began('k'));
    await first.drain();
    await first.close();

    const second = await openRecorder(db, hooks);
    await second.publish([closed('k'), began('k', 'again')]);
    await second.drain();

    expect(await second.find('k')).toMatchObject({ state: { seen }, endedAt: restart ? null : expect.any(Date) });
    expect(await db.query('select from saga_deadlines')).toEqual([]);
    expect(await skips(db)).toEqual(skipped);
  });

  it('holds follow-ups across a restart, and applies them in order after the start', async () => {
    const db = await createAppDatabase();
    const first = await openRecorder(db);
    await first.publish([noted('k', 'one'), noted('k', 'two')]);
    const stop = first.start();
    await expect
      .poll(() => undelivered(db))
      .toMatchObject([
        { status: 'failed', reason: 'awaiting-start' },
        { status: 'waiting', reason: 'behind-earlier' },
      ]);
    await stop();

    const second = await openRecorder(db);
    await second.append('s', opened('k'));
    await second.drain();

    expect(await second.seen('k')).toEqual(['opened', 'one', 'two']);
    expect(await undelivered(db)).toEqual([]);
  });

  it('drops a held event after start-timeout, with one WARN', async () => {
    const db = await createAppDatabase();
    await (await openRecorder(db)).publish(noted('k', 'secret payload', { id: 'e', metadata: { correlationId: 'c' } }));
    const { settle, lines } = await openLoops(db, recorderApp(), { 'saga.consumer.start-timeout': '50ms' });

    await expect.poll(() => settle('consumer').then(() => skips(db))).toEqual(['start-timeout']);

    expect(lines).toMatchObject([
      { level: 'warn', sagaType: 'recorder', sagaId: 'k', messageId: 'e', correlationId: 'c' },
    ]);
    expect(JSON.stringify(lines)).not.toContain('secret');
  });

  it('does not expire a hold while its start is unread behind a backlog', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer': { 'start-timeout': '200ms', 'polling.batch-size': 5 } };
    const app = await openRecorder(db, {}, settings);
    await app.publish(noted('k', 'early'));
    const { step, loops } = await openLoops(db, app.app, settings);
    await expect.poll(() => step('consumer').then(() => undelivered(db))).toHaveLength(1);
    await loops.consumer.stop();
    await app.append('s', [...range(50).map((n) => opened(n)), opened('k')]);
    await expect
      .poll(() => db.query('select from sagaline_undelivered where due_at < clock_timestamp()'))
      .toHaveLength(1);

    await app.drain();

    expect(await app.seen('k')).toEqual(['opened', 'early']);
  });

  it('Start still failing: a held follow-up outlasts start-timeout and applies once the start does', async () => {
    const db = await createAppDatabase();
    const on = (note, { attempt }) => {
      if (note === 'opened' && attempt < 3) throw new Error('not yet');
    };
    const app = await openRecorder(
      db,
      { on },
      { 'saga.consumer': { 'start-timeout': '10ms', 'retry.initial-delay': '100ms' } },
    );
    await app.publish(noted('k', 'early'));
    await app.append('s', opened('k'));
    await app.drain();
    expect(await app.seen('k')).toEqual(['opened', 'early']);
  });

  it('Lost commit reply: a page whose only effect is an afterEnd send gives one command', async () => {
    const db = await createAppDatabase();
    const hooks = { afterEnd: true, on: (note, ctx) => note === 'late' && ctx.send(Do({ note })) };
    const app = await openRecorder(db, hooks);
    await app.publish([began('k'), closed('k')]);
    await app.drain();
    const { engine, settle } = await openLoops(db, app.app);
    const { commitPage } = engine.storage;
    const sent = [];
    engine.storage.commitPage = async (commit) => {
      await commitPage(commit);
      if (sent.push(commit) === 1) throw new Error('reply lost');
    };
    await app.publish(noted('k', 'late'));

    await expect(settle('consumer')).rejects.toThrow('reply lost');
    await expect(commitPage(sent[0])).rejects.toThrow(/moved on/);
    await settle('consumer');

    expect(await outbox(db)).toHaveLength(1);
  });

  it('drops a page that was delivered ahead when the commit before it fails', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db);
    await app.publish(range(90).map((n) => began(n % 30, `${n}`)));
    const { engine, settle } = await openLoops(db, app.app, { 'saga.consumer.polling.batch-size': 10 });
    const { commitPage, loadRecipients } = engine.storage;
    const ahead = gate();
    let [commits, loads] = [0, 0];
    engine.storage.loadRecipients = (request) => {
      if (++loads === 3) ahead.open();
      return loadRecipients(request);
    };
    engine.storage.commitPage = (commit) =>
      ++commits === 2 ? ahead.pass().then(() => Promise.reject(new Error('refused'))) : commitPage(commit);

    await expect(settle('consumer')).rejects.toThrow('refused');
    expect(await db.query('select from sagaline_history')).toHaveLength(10);
    await settle('consumer');

    for (const id of range(30)) expect(await app.seen(id)).toEqual([id, id + 30, id + 60].map(String));
  });

  it('hands correlation on to commands, deadlines and events, and names each cause', async () => {
    const db = await createAppDatabase();
    const got = {};
    const app = await openRecorder(db, {
      on(note, ctx) {
        got[note] = { id: ctx.message.id, ...ctx.message.metadata };
        if (note !== 'began') return;
        ctx.send(Do({ note: 'command' }));
        ctx.publish(noted('k', 'published'));
        ctx.schedule('timeout', 0);
      },
      run(note, ctx) {
        got[note] = { id: ctx.commandId, ...ctx.metadata };
        return ctx.append('s', noted('k', 'reply'));
      },
    });
    const flowing = { correlationId: 'c', traceparent: 't' };
    await app.publish(began('k', 'began', { id: 'e', metadata: { ...flowing, local: 'only' } }));
    await app.drain();

    const caused = (causationId) => ({ id: expect.any(String), ...flowing, causationId });
    expect(got).toEqual({
      began: { id: 'e', ...flowing, local: 'only' },
      command: caused('e'),
      published: caused('e'),
      timeout: caused('e'),
      reply: caused(got.command.id),
    });
  });

  it('upgrades stored state once, and records how many upgrades it has had', async () => {
    const db = await createAppDatabase();
    const old = await openRecorder(db);
    await old.publish(began('k'));
    await old.drain();
    const counted = saga('recorder', {
      state: z.object({ count: z.int() }),
      upgrades: [({ seen }) => ({ count: seen.length * 10 })],
    }).start(Began, { sagaId: 'id' }, (state) => ({ count: (state?.count ?? 0) + 1 }));
    const next = await open(appOf(counted), db);
    expect((await next.find(counted, 'k')).state).toEqual({ count: 10 });

    for (const _ of range(2)) await next.publish(began('k')).then(() => next.drain());

    expect(await db.query('select state, upgrade_count from saga_instances')).toEqual([
      { state: { count: 12 }, upgrade_count: 1 },
    ]);
  });

  it('splits pages by bytes, and keeps large events and states whole', async () => {
    const app = await openRecorder(await createAppDatabase());
    const notes = range(4).map(() => randomBytes(120_000).toString('hex'));
    await app.publish(notes.flatMap((note) => range(8).map((id) => began(id, note))));
    await app.drain();
    for (const id of range(8)) expect((await app.seen(id)).join() === notes.join()).toBe(true);
  });

  it('keeps at most concurrency-limit handlers in flight, and never two for one instance', async () => {
    const inFlight = new Set();
    let [most, overlaps] = [0, 0];
    async function on(_, { sagaId }) {
      if (inFlight.has(sagaId)) overlaps++;
      most = Math.max(most, inFlight.add(sagaId).size);
      await new Promise(setImmediate);
      inFlight.delete(sagaId);
    }
    const app = await openRecorder(await createAppDatabase(), { on }, { 'saga.consumer.concurrency-limit': 3 });
    await app.publish(range(60).map((n) => began(Math.floor(n / 3) % 10, `${n}`)));
    await app.drain();
    expect({ most, overlaps }).toEqual({ most: 3, overlaps: 0 });
    expect(await app.seen(0)).toEqual(['0', '1', '2', '30', '31', '32']);
  });

  it('commits the rest of a page without a slow handler, and runs that handler once', async () => {
    const slow = gate();
    let runs = 0;
    const app = await openRecorder(await createAppDatabase(), {
      on: (note) => note === 'slow' && ++runs && slow.pass(),
    });
    await app.publish([began('a', 'slow'), noted('a', 'behind'), began('b')]);
    app.start();
    await expect.poll(() => app.seen('b')).toEqual(['began']);
    await app.publish([noted('a', 'later'), noted('b', 'later')]);
    await expect.poll(() => app.seen('b')).toEqual(['began', 'later']);
    expect(await app.seen('a')).toBeUndefined();

    slow.open();

    await expect.poll(() => app.seen('a')).toEqual(['slow', 'behind', 'later']);
    expect(runs).toBe(1);
  });

  it('fails only the message that publishes an id already taken', async () => {
    const db = await createAppDatabase();
    const on = (note, ctx) => note === 'clash' && ctx.publish(Noted({ id: 'b', note: 'other' }, { id: 'taken' }));
    const app = await openRecorder(db, { on }, { 'saga.consumer.error-handler': 'dead-letter-key' });
    await app.publish([began('a', 'fine', { id: 'taken' }), noted('a', 'clash'), began('b')]);
    await app.drain();
    expect([await app.seen('a'), await app.seen('b')]).toEqual([['fine'], ['began']]);
    expect(await undelivered(db)).toMatchObject([
      { saga_id: 'a', attempts: 3, error: expect.stringContaining('"taken"') },
    ]);
  });
});

describePostgres('notifications', () => {
  it("wakes for another process's event without waiting for its polling interval", async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, {}, { 'saga.consumer': { 'polling.interval': '1h', 'lease-timeout': '3h' } });
    app.start();
    await expect
      .poll(() =>
        db.query(
          `select from pg_stat_activity where datname = current_database() and query like 'listen%' and state = 'idle'`,
        ),
      )
      .toHaveLength(1);
    await expect.poll(() => db.query(`select from sagaline_partitions where owner is not null`)).toHaveLength(16);

    await fromSql(db, 'sagaline_publish', 'Began', '{"id": "k", "note": "rung"}');

    await expect.poll(() => app.seen('k')).toEqual(['rung']);
  });
});
