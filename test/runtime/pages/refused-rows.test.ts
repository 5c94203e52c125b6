import { expect, it } from 'vitest';
import * as z from 'zod';
import { defineApp, event, saga } from '../../../lib/index.js';
import { DATA_API_URL } from '../../support/aws/data-api.js';
import { useAws } from '../../support/aws/use-aws.js';
import { byDialect, createAppDatabase, describePostgres, describeServer } from '../../support/database.js';
import { open, openLoops, openRecorder, range, undelivered } from '../../support/engine.js';
import { began, Do, noted } from '../../support/recorder.js';

const settings = { 'saga.consumer': { 'error-handler': 'dead-letter-key', 'retry.max-attempts': 2 } };
const TABLE = byDialect({ postgres: 'saga_instances', mysql: 'SAGA_INSTANCES' });
const forbid = (table, column) => `alter table ${table} add constraint no_poison check (${column} not like '%poison%')`;
const forbidState = forbid(TABLE, byDialect({ postgres: 'state::text', mysql: 'state' }));
const deadLetters = async (db) => (await undelivered(db)).filter(({ status }) => status === 'dead-lettered');
const named = { attempts: 2, error: expect.stringContaining('no_poison') };

async function setUp(ddl, hooks = {}, more = {}) {
  const db = await createAppDatabase();
  const shop = await openRecorder(db, hooks, { 'saga.consumer': { ...settings['saga.consumer'], ...more } });
  for (const statement of [ddl].flat()) await db.runScript(statement);
  const deliver = (...events) => shop.publish(events).then(() => shop.drain());
  const applied = async () => (await db.query(`select saga_id from ${TABLE}`)).length;
  return { db, shop, deliver, applied };
}

describeServer('a row that the database refuses', () => {
  it("fails its own message with the database's error, and the rest of a large page goes on", async () => {
    const { db, deliver, applied } = await setUp(forbidState);

    await deliver(...range(300).map((n) => began(n, n % 100 === 7 ? 'poison' : 'fine')));

    expect((await deadLetters(db)).map(({ saga_id }) => saga_id).sort()).toEqual(['107', '207', '7']);
    expect(await deadLetters(db)).toMatchObject([named, named, named]);
    expect(await applied()).toBe(297);
  });

  it.each([
    ['the built-in store', undefined],
    ["the app's own store", (store) => store],
  ])('is blamed on the one message of its instance that wrote it, in %s', async (_, store) => {
    const lenient = { 'error-handler': 'skip', 'retry.max-attempts': 1 };
    const { shop, deliver } = await setUp(forbidState, { app: { store } }, lenient);

    await deliver(began('a'), noted('a', 'poison'), noted('a', 'one'), noted('a', 'two'));

    expect(await shop.seen('a')).toEqual(['began', 'one', 'two']);
  });

  it.each([
    ['a command', 'sagaline_outbox', (ctx) => ctx.send(Do({ note: 'poison' }))],
    [
      'a deadline',
      byDialect({ postgres: 'saga_deadlines', mysql: 'SAGA_DEADLINES' }),
      (ctx) => ctx.schedule('timeout', '1h', { data: 'poison' }),
    ],
  ])('fails the message that wrote it when it is %s', async (_, table, write) => {
    const { db, deliver, applied } = await setUp(forbid(table, 'data'), {
      on: (note, ctx) => note === 'bad' && write(ctx),
    });

    await deliver(began('a'), began('b', 'bad'), began('c'));

    expect(await deadLetters(db)).toMatchObject([{ saga_id: 'b', ...named }]);
    expect(await applied()).toBe(2);
  });

  it('fails the deadline whose handler wrote it', async () => {
    const on = (note, ctx) =>
      note === 'began' && ctx.schedule('timeout', 0, { data: ctx.sagaId === 'b' ? 'poison' : 'fine' });
    const { db, shop, deliver } = await setUp(forbidState, { on });

    await deliver(began('a'), began('b'));

    expect(await deadLetters(db)).toMatchObject([{ saga_id: 'b', ...named }]);
    expect(await shop.seen('a')).toEqual(['began', 'timeout:fine']);
  });

  it("fails one of two messages that clash in a user's unique index", async () => {
    const { db, deliver, applied } = await setUp(
      byDialect({
        postgres: `create unique index no_poison on saga_instances ((state::text))`,
        mysql: 'create unique index no_poison on SAGA_INSTANCES (state(100))',
      }),
    );

    await deliver(began('a', 'same'), began('b', 'other'), began('c', 'same'));

    expect(await deadLetters(db)).toMatchObject([named]);
    expect(await applied()).toBe(2);
  });

  it('is found behind a handler that outlives its page', async () => {
    // Longer than a page waits.
    const on = (note) => (note === 'slow' ? new Promise((resolve) => setTimeout(resolve, 1100)) : undefined);
    const { db, shop, deliver } = await setUp(forbidState, { on });

    await deliver(began('a', 'slow'), noted('a', 'poison'));

    expect(await shop.seen('a')).toEqual(['slow']);
    expect(await deadLetters(db)).toMatchObject([named]);
  });

  it('is not blamed on the only message that was applied, when it is a held one beside it', async () => {
    const { db, shop } = await setUp(forbid('sagaline_undelivered', 'data'));
    const { settle } = await openLoops(db, shop.app, {
      'saga.consumer': { 'error-handler': 'skip', 'retry.max-attempts': 1 },
    });
    await shop.publish([began('innocent'), noted('nobody', 'poison')]);
    await expect(settle('consumer')).rejects.toThrow('no_poison');

    await db.runScript('alter table sagaline_undelivered drop constraint no_poison');
    await settle('consumer');

    expect(await shop.seen('innocent')).toEqual(['began']);
  });

  it('is not what a missing table is: that costs no message an attempt', async () => {
    const { db, shop } = await setUp([]);
    const { settle } = await openLoops(db, shop.app, settings);
    await shop.publish(began('a'));
    await db.runScript('alter table sagaline_history rename to elsewhere');

    await expect(settle('consumer')).rejects.toThrow('sagaline_history');

    await db.runScript('alter table elsewhere rename to sagaline_history');
    await settle('consumer');
    expect(await undelivered(db)).toEqual([]);
    expect(await shop.seen('a')).toEqual(['began']);
  });
});

describePostgres('a row that PostgreSQL refuses', () => {
  it('fails its message when an index on the state cannot read a NUL', async () => {
    const { db, deliver, applied } = await setUp(`create index on saga_instances ((state->>'email'))`);

    await deliver(began('a'), began('b', 'nul \0'), began('c'));

    expect(await deadLetters(db)).toMatchObject([{ saga_id: 'b', error: expect.stringContaining('Unicode escape') }]);
    expect(await applied()).toBe(2);
  });

  it('fails its message when a deferred trigger raises at the commit', async () => {
    const { db, deliver, applied } = await setUp([
      `create function guard() returns trigger language plpgsql as $$ begin raise 'no_poison'; end $$`,
      `create constraint trigger guard after insert on saga_instances initially deferred
       for each row when (new.state::text like '%poison%') execute function guard()`,
    ]);

    await deliver(...range(9).map((n) => began(n, n === 3 ? 'poison' : 'fine')));

    expect(await deadLetters(db)).toMatchObject([{ saga_id: '3', ...named }]);
    expect(await applied()).toBe(8);
  });
});

describePostgres('over a Data API that garbles the text of errors', () => {
  const Claimed = event('Claimed', z.object({ id: z.string(), key: z.string() }));
  const claims = saga('claims', { state: z.int(), keys: ['ref'] }).start(
    Claimed,
    { sagaId: 'id' },
    (count = 0, { key }, ctx) => {
      ctx.associate('ref', key);
      return count + 1;
    },
  );
  const app = defineApp({ name: 'test', topics: { capture: [Claimed] }, sagas: [claims] });
  const quick = { 'saga.consumer': { 'error-handler': 'dead-letter-key', 'retry.max-attempts': 1 } };

  it('a taken second key fails the message of an instance whose id is not ASCII', async () => {
    const { db } = await useAws();
    const shop = await open(app, DATA_API_URL, quick);
    await shop.publish(Claimed({ id: '🦊 "{[', key: 'clé' }));
    await shop.drain();

    await shop.publish([Claimed({ id: 'zoë', key: 'clé' }), Claimed({ id: 'ann', key: 'other' })]);
    await shop.drain();

    expect(await deadLetters(db)).toMatchObject([
      { saga_id: 'zoë', error: expect.stringContaining('"clé" already belongs to the instance "🦊 \\"{["') },
    ]);
    expect((await shop.find(claims, 'ann')).state).toBe(1);
  });

  it('an event id that is taken is named as it is', async () => {
    await useAws();
    const shop = await open(app, DATA_API_URL);
    const claim = (key) => Claimed({ id: 'a', key }, { id: 'zoë 7' });
    await shop.publish(claim('one'));

    await expect(shop.publish([Claimed({ id: 'b', key: 'k' }), claim('two')])).rejects.toThrow('"zoë 7" (event 2 of');
  });

  it('an instance that someone else saved is found by its id', async () => {
    const { db } = await useAws();
    let isFirst = true;
    const on = async (note) => {
      if (note !== 'race' || !isFirst) return;
      isFirst = false;
      await db.query('update saga_instances set version = version + 1');
    };
    const shop = await openRecorder(DATA_API_URL, { on });
    await shop.publish(began('zoë'));
    await shop.drain();
    const { engine, step } = await openLoops(DATA_API_URL, shop.app);
    await shop.publish([noted('zoë', 'race'), began('ann')]);
    await engine.storage.numberEvents();

    await step('consumer');

    expect(await shop.seen('ann')).toEqual(['began']);
    expect(await undelivered(db)).toMatchObject([{ saga_id: 'zoë', attempts: 0 }]);
  });
});
