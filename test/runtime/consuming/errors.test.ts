import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { partitionOf } from '../../../lib/delivery/partition.js';
import { defineApp, NonRetryableError } from '../../../lib/index.js';
import { createAppDatabase, describeServer, fromSql } from '../../support/database.js';
import { open, openRecorder, range, skips, undelivered } from '../../support/engine.js';
import { Began, began, noted, recorderApp, recorderSaga } from '../../support/recorder.js';

function failOnBad(note) {
  if (note === 'bad') throw new Error('it is bad');
}

const handler = (name) => ({ 'saga.consumer.error-handler': name });

describeServer('errors', () => {
  it('retries, then halts its own type and no other', async () => {
    const db = await createAppDatabase();
    const attempts = [];
    const on = (note, { attempt }) => note === 'bad' && attempts.push(attempt) && failOnBad(note);
    const app = defineApp({ ...recorderApp(), sagas: [recorderSaga({ on }), recorderSaga({ type: 'other' })] });
    const connection = await open(app, db);
    await connection.publish([began('k', 'bad', { id: 'e' })]);
    expect(await connection.drain()).toEqual({ blocked: [expect.stringMatching(/"recorder" is halted/)] });

    await connection.publish(began('later'));
    await connection.drain();

    expect(attempts).toEqual([1, 2, 3]);
    expect(await undelivered(db)).toMatchObject([
      { message_id: 'e', status: 'failed', reason: 'handler-error', attempts: 3, error: 'it is bad' },
    ]);
    expect(await db.query(`select saga_type from saga_instances where saga_id = 'later'`)).toEqual([
      { saga_type: 'other' },
    ]);
  });

  it('Checkpoint passes a failure: the failed event is on record, and applies once the handler is mended', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer': { partitions: 2, 'retry.max-attempts': 1000, 'retry.max-delay': '20ms' } };
    const broken = await openRecorder(db, { on: failOnBad }, settings);
    await broken.publish([began('a'), began('b', 'bad'), began('c')]);
    broken.start();
    await expect.poll(() => db.query('select from sagaline_partitions where capture_checkpoint = 3')).toHaveLength(2);
    expect(await undelivered(db)).toMatchObject([{ saga_id: 'b' }]);
    await broken.close();

    const mended = await openRecorder(db, {}, settings);
    await mended.drain();

    expect(await Promise.all(['a', 'b', 'c'].map(mended.seen))).toEqual([['began'], ['bad'], ['began']]);
  });

  it('dead-letters a message with its instance behind it, and goes on with the rest', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, { on: failOnBad }, handler('dead-letter-key'));
    await app.publish([began('a'), noted('a', 'bad'), noted('a', 'behind'), began('b')]);
    await app.drain();
    await app.publish([noted('a', 'later'), noted('b', 'later')]);

    expect(await app.drain()).toEqual({ blocked: [expect.stringContaining('dead-lettered messages')] });

    expect([await app.seen('a'), await app.seen('b')]).toEqual([['began'], ['began', 'later']]);
    expect((await undelivered(db)).map(({ status }) => status)).toEqual(['dead-lettered', 'waiting', 'waiting']);
  });

  it('skips on the record, and the next message sees nothing of the failed run', async () => {
    const db = await createAppDatabase();
    const on = (note, _, state) => note === 'bad' && state.seen.push('scribble') && failOnBad(note);
    const app = await openRecorder(db, { on }, { ...handler('skip'), 'saga.consumer.retry.max-attempts': 1 });
    await app.publish([began('a'), noted('a', 'bad'), noted('a', 'behind')]);
    expect(await app.drain()).toEqual({ blocked: [] });
    expect(await app.seen('a')).toEqual(['began', 'behind']);
    expect(await skips(db)).toEqual(['error-handler']);
  });

  it('asks a custom error handler at once after a NonRetryableError, and halts if that throws', async () => {
    const db = await createAppDatabase();
    const asked = [];
    function choose(failure) {
      asked.push(failure);
      if (failure.sagaId === 'b') throw new Error('cannot choose');
      return 'skip';
    }
    const on = () => Promise.reject(new NonRetryableError('never'));
    const app = await openRecorder(db, { on, app: { errorHandlers: { choose } } }, handler('choose'));
    await app.publish(began('a'));
    expect(await app.drain()).toEqual({ blocked: [] });
    await app.publish(began('b'));
    expect((await app.drain()).blocked).toEqual([expect.stringContaining('halted')]);
    expect(asked[0]).toMatchObject({
      sagaType: 'recorder',
      sagaId: 'a',
      attempts: 1,
      error: { message: 'never' },
      message: { type: 'Began' },
    });
  });

  it('times a handler out, aborts its signal and stores nothing of that run', async () => {
    const reasons = [];
    const on = (_, ctx) =>
      ctx.attempt === 1 &&
      new Promise((resolve) =>
        ctx.signal.addEventListener('abort', () => resolve(reasons.push(ctx.signal.reason.code))),
      );
    const app = await openRecorder(await createAppDatabase(), { on }, { 'saga.consumer.handler-timeout': '20ms' });
    await app.publish(began('a'));
    await app.drain();
    expect(reasons).toEqual(['timeout']);
    expect(await app.seen('a')).toEqual(['began']);
  });

  it('blocks only the partition of an unreadable event, in order', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(
      db,
      {},
      { 'saga.consumer': { partitions: 2, 'retry.initial-delay': '1h', 'retry.max-delay': '1h' } },
    );
    await fromSql(db, 'sagaline_publish', 'Began', '{"id": "0", "note": 5}');
    await app.publish(range(20).map((id) => began(id)));
    app.start();

    await expect.poll(() => db.query('select from sagaline_partitions where capture_checkpoint = 21')).toHaveLength(1);

    expect(await undelivered(db)).toMatchObject([
      { saga_id: '0', status: 'failed', reason: 'unreadable', error: expect.stringContaining('note') },
    ]);
    expect(await app.seen(0)).toBeUndefined();
    const { length } = await db.query('select from saga_instances');
    expect(length > 0 && length < 20).toBe(true);
  });

  it('Oversized keys: 10 kB of data applies, and a 3,000-byte id is undelivered with the limit named', async () => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, {}, handler('dead-letter-key'));
    const long = randomBytes(1500).toString('hex');
    await app.publish([began(long), Began({ id: 'a', note: 'bulky', bulk: randomBytes(7500).toString('base64') })]);
    await app.drain();
    expect(await app.seen('a')).toEqual(['bulky']);
    expect(await undelivered(db)).toMatchObject([
      { saga_id: null, status: 'dead-lettered', reason: 'missing-id', error: expect.stringContaining('512 bytes') },
    ]);
  });

  it('delivers every id-less event once and in order when new code finds their ids', async () => {
    const db = await createAppDatabase();
    const settings = { 'saga.consumer': { partitions: 4, 'retry.max-attempts': 1000, 'retry.max-delay': '20ms' } };
    const broken = await openRecorder(db, { sagaId: ({ id }) => id }, settings);
    // Their event ids put them all in one partition, so the other three read past them.
    const idless = range(200)
      .map((n) => `e${n}`)
      .filter((id) => partitionOf(id, 4) === 0)
      .slice(0, 12);
    await broken.publish([
      ...idless.map((id, n) => Began({ note: `${n}` }, { id })),
      ...range(20).map((n) => began(`k${n}`)),
    ]);
    broken.start();
    await expect.poll(() => db.query('select from sagaline_partitions where capture_checkpoint = 32')).toHaveLength(3);
    await broken.close();

    const mended = await openRecorder(db, { sagaId: ({ id, note }) => id ?? `found${note % 4}` }, settings);
    expect(await mended.drain()).toEqual({ blocked: [] });

    for (const n of range(4)) expect(await mended.seen(`found${n}`)).toEqual([n, n + 4, n + 8].map(String));
    for (const n of range(20)) expect(await mended.seen(`k${n}`)).toEqual(['began']);
    expect(await db.query('select sum(undelivered)::int as n from sagaline_counts')).toEqual([{ n: 0 }]);
  });

  it('drains a long queue in order once its head applies', async () => {
    const on = (note, { attempt }) => attempt < 3 && failOnBad(note);
    const app = await openRecorder(
      await createAppDatabase(),
      { on },
      { 'saga.consumer': { 'polling.batch-size': 16, 'retry.initial-delay': '100ms' } },
    );
    await app.publish([began('a', 'bad'), ...range(150).map((n) => noted('a', `${n}`))]);
    await app.drain();
    expect(await app.seen('a')).toEqual(['bad', ...range(150).map(String)]);
  });

  it.each([
    [(ctx) => ctx.schedule('timeout', '1h', { id: 'line' }), /"id"/],
    [(ctx) => ctx.cancel('timeout', 'line'), /\{ key \}/],
  ])('fails a handler whose deadline options would go unseen', async (misuse, error) => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, { on: (_, ctx) => misuse(ctx) }, { 'saga.consumer.retry.max-attempts': 1 });
    await app.publish(began('a'));
    await app.drain();
    expect(await undelivered(db)).toMatchObject([{ error: expect.stringMatching(error) }]);
  });

  it.each([
    ['state', /1 MiB/, () => {}, range(5).map(() => began('a', 'x'.repeat(250_000)))],
    [
      'what one message writes',
      /3 MiB/,
      (_, ctx) => ctx.publish(range(13).map(() => noted('a', 'x'.repeat(250_000)))),
      [began('a')],
    ],
  ])('fails a message past the limit on %s', async (_, limit, on, events) => {
    const db = await createAppDatabase();
    const app = await openRecorder(db, { on }, { 'saga.consumer.retry.max-attempts': 1 });
    await app.publish(events);
    await app.drain();
    expect(await undelivered(db)).toMatchObject([{ error: expect.stringMatching(limit) }]);
  });
});
