import { expect, it } from 'vitest';
import * as z from 'zod';
import { localControl } from '../../../lib/control/local.js';
import { command, defineApp, event, handle, NonRetryableError, route, saga } from '../../../lib/index.js';
import { openEngine } from '../../../lib/runtime/startup/open-engine.js';
import { drainWorker } from '../../../lib/runtime/worker/worker.js';
import { scenario } from '../../../lib/testing/index.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, outbox, undelivered } from '../../support/engine.js';

const Ordered = event('Ordered', z.object({ id: z.string() }));

/** A shop whose command calls its amount `field`. */
function shop(field, { compensates = true, routed = false, amount = z.int(), run = (_) => {} } = {}) {
  const Pay = command('Pay', z.object({ [field]: amount }));
  const started = saga('order', { state: z.object({ failed: z.boolean() }), sends: [Pay] }).start(
    Ordered,
    { sagaId: 'id' },
    (_state, _data, ctx) => ctx.send(Pay({ [field]: 5 })) ?? { failed: false },
  );
  const order = compensates ? started.onCommandFailed(Pay, () => ({ failed: true })) : started;
  const app = defineApp({
    name: 'shop',
    topics: { capture: [Ordered] },
    sagas: [order],
    commands: [routed ? route(Pay, { queue: 'bank' }) : handle(Pay, run)],
    settings: {
      'saga.consumer': { start: 'earliest', 'polling.interval': '20ms', 'retry.max-attempts': 1 },
      'commands.retry': { 'max-attempts': 2, 'initial-delay': '10ms' },
    },
  });
  return { app, order, Pay };
}

/** Leaves a `Pay({ cents })` pending, or with `failed` its failure waiting for the saga. */
async function leaveCommand({ failed = false } = {}) {
  const db = await createAppDatabase();
  const { app } = shop('cents', { run: () => Promise.reject(new NonRetryableError('declined')) });
  await (await open(app, db)).publish(Ordered({ id: 'old' }));
  const { settle, loops } = await openLoops(db, app);
  await settle('consumer');
  if (failed) await expect.poll(() => settle('outbox').then(() => undelivered(db))).toHaveLength(1);
  await Promise.all([loops.consumer.stop(), loops.outbox.stop()]);
  return db;
}

const deadLetter = (error) => [
  { saga_id: 'old', status: 'dead-lettered', attempts: 1, error: expect.stringMatching(error) },
];

describeServer('a command whose field is renamed', () => {
  it.each([
    ['pending, with onCommandFailed', { compensates: true, failed: false }, /amount/],
    ['pending, without onCommandFailed', { compensates: false, failed: false }, /amount/],
    ['failed, before its saga has heard', { compensates: true, failed: true }, /amount.*declined/],
  ])(
    'is dead-lettered at once while %s, and runs once its schema is mended',
    async (_, { compensates, failed }, error) => {
      const db = await leaveCommand({ failed });
      const paid = [];
      const run = (data) => void paid.push(data);
      const renamed = await open(shop('amount', { compensates, run }).app, db);
      await renamed.drain();
      await renamed.publish(Ordered({ id: 'new' }));
      await renamed.drain();

      expect(await outbox(db)).toMatchObject(deadLetter(error));
      expect([paid, await undelivered(db)]).toEqual([[{ amount: 5 }], []]);

      const { app } = shop('cents', { compensates, run });
      const mended = await openEngine(app, { database: db.url, intent: 'deploy' });
      await localControl(mended).call('retryCommands', {}, 'ann');
      await drainWorker(mended, new AbortController().signal).finally(() => mended.storage.close());
      expect([paid, await outbox(db)]).toEqual([[{ amount: 5 }, { cents: 5 }], []]);
    },
  );

  it('is not sent to its queue', async () => {
    const db = await leaveCommand();
    const sent = [];
    const engine = await openEngine(shop('amount', { routed: true }).app, {
      database: db.url,
      intent: 'work',
      settings: { 'commands.queues.bank': 'https://sqs.us-east-1.amazonaws.com/000000000000/bank.fifo' },
      sendRouted: async (message) => void sent.push(message),
    });
    await drainWorker(engine, new AbortController().signal).finally(() => engine.storage.close());
    expect(sent).toEqual([]);
    expect(await outbox(db)).toMatchObject(deadLetter(/amount/));
  });

  it('is not confused with a handler that builds unfit data itself', async () => {
    const db = await leaveCommand();
    const { app, order } = shop('cents', { run: (_, ctx) => ctx.publish(Ordered({ id: 7 })) });
    const connection = await open(app, db);
    await connection.drain();
    expect([await outbox(db), (await connection.find(order, 'old')).state]).toEqual([[], { failed: true }]);
  });
});

it('the test kit dead-letters a failed command that no longer fits, and goes on', async () => {
  let limit = 10;
  const { app, order, Pay } = shop('cents', { amount: z.int().refine((cents) => cents < limit) });
  const kit = scenario(app);
  await kit.deliver(Ordered({ id: 'old' }));
  limit = 1;
  await kit.failCommand(Pay, 'declined');
  limit = 10;
  await kit.deliver(Ordered({ id: 'new' }));
  expect(['old', 'new'].map((id) => kit.find(order, id).state)).toEqual([{ failed: false }, { failed: false }]);
});
