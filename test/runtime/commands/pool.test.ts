import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { buildSync } from 'esbuild';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { NonRetryableError } from '../../../lib/index.js';
import { DATA_API_URL } from '../../support/aws/data-api.js';
import { useAws } from '../../support/aws/use-aws.js';
import { createAppDatabase, describeMysql, describePostgres } from '../../support/database.js';
import { embeddedUrl } from '../../support/embedded.js';
import { gate, openRecorder, outbox } from '../../support/engine.js';
import { began, Do, opened } from '../../support/recorder.js';
import { runCases, TABLES } from './orm-queries.js';

/** `run` has a handler do some work, and gives what its last attempt returned. */
async function openHandler(database, tables, handle = { retry: { maxAttempts: 1 } }) {
  const works = [];
  const results = [];
  const app = await openRecorder(database, {
    on: (note, ctx) => /^\d+$/.test(note) && ctx.send(Do({ note })),
    run: async (note, ctx) => {
      results[note] = await works[note](ctx);
    },
    handle,
    app: { migrate: ({ db }) => db.query(tables) },
  });
  return async (work) => {
    const index = works.push(work) - 1;
    await app.publish(began(index, String(index)));
    await app.drain();
    return results[index];
  };
}

const DRIVERS = {
  pg: async () => (await createAppDatabase()).url,
  'the Data API': () => useAws().then(() => DATA_API_URL),
  'the embedded database': embeddedUrl,
};

describePostgres('ctx.pool', () => {
  let expected: object;
  async function onRealPool() {
    const pool = new pg.Pool({ connectionString: (await createAppDatabase()).url });
    await pool.query(TABLES);
    onTestFinished(() => void pool.end());
    return runCases(pool.on('error', () => {}));
  }

  it.each(Object.keys(DRIVERS))('gives what a real pool gives, and takes effect once, over %s', async (driver) => {
    expected ??= await onRealPool();
    const run = await openHandler(await DRIVERS[driver](), TABLES, { retry: { maxAttempts: 2 } });
    const zone = `select current_setting('timezone') as zone, current_setting('app.tenant', true) = 'a' is true as tenant`;

    expect(await run(({ pool }) => runCases(pool))).toEqual(expected);
    const before = await run(async ({ pool }) => (await pool.query(zone)).rows);
    await run(async ({ pool, attempt, append }) => {
      await drizzle(pool).transaction((tx) => tx.execute(sql`insert into parts (id) values (${100 + attempt})`));
      await pool.query('insert into parts (id) values ($1)', [200 + attempt]);
      for (const setting of [`timezone = 'Asia/Tokyo'`, `app.tenant = 'a'`, 'search_path = nowhere'])
        await pool.query(`set ${setting}`);
      await append('s', opened('other'));
      await new Kysely({ dialect: new PostgresDialect({ pool }) }).destroy();
      await pool.end();
      if (attempt === 1) throw new Error('Once more');
    });

    expect(await run(async ({ db }) => (await db.query('select id from parts order by id')).rows)).toEqual([
      { id: 102 },
      { id: 202 },
    ]);
    expect(await run(async ({ pool }) => (await pool.query(zone)).rows)).toEqual(before);
    expect(expected['Drizzle: transactions'][1]).toEqual(['dt-beside', 'dt-inner', 'dt-outer', 'dt-second']);
  });

  const BOOKED = 'create table booked (note text primary key)';
  const book = (db, note) => db.execute(sql`insert into booked values (${note})`);
  const swallow = () => {};
  const undoing = (db, work) => db.transaction((tx) => work(tx).then(() => tx.rollback())).catch(swallow);
  const onClient = async (pool, ...statements) => {
    const client = await pool.connect();
    for (const statement of statements) await client.query(statement);
    return client;
  };

  it('fails the attempt, and stores nothing, where writes would be lost or the transaction is not its to have', async () => {
    const database = await createAppDatabase();
    const run = await openHandler(
      database,
      `${BOOKED}; create function book() returns void language sql as $$ insert into booked values ('f') $$`,
    );
    const lost = /rolled back what was written beside it/;
    const cases = [
      [lost, (db) => undoing(db, () => book(db, 'beside'))],
      [lost, (db, ctx) => undoing(db, () => ctx.db.query('select book()'))],
      [lost, (db, ctx) => undoing(db, () => ctx.append('s', opened('other')))],
      [lost, (db) => db.transaction((tx) => undoing(tx, () => book(db, 'beside')))],
      [/could not commit/, (db, ctx) => db.transaction(() => ctx.db.query('select 1 / 0').catch(swallow))],
      [/left open/, (_, { pool }) => onClient(pool, 'begin')],
      [/left open/, async (_, { pool }) => (await onClient(pool, 'begin')).release()],
      [/cannot be "isolation level serializable"/, (db) => db.transaction(swallow, { isolationLevel: 'serializable' })],
      [/cannot be "read only"/, (db) => db.transaction((tx) => tx.setTransaction({ accessMode: 'read only' }))],
      [/needs a client/, (_, { pool }) => pool.query('commit')],
      [/needs a client/, (_, { pool }) => onClient(pool, 'begin', 'commit and chain')],
      [/needs a client/, (_, { pool }) => pool.query('/* /* */ */ commit')],
      [/Leave out begin/, (_, ctx) => ctx.db.query('/* /* */ */ commit')],
      [/multiple commands/, (_, { pool }) => pool.query('select 1; commit')],
      [/no cursors/, (_, { pool }) => pool.query(new pg.Query('select 1'))],
      [/division by zero/, (_, { pool }) => void pool.query('select 1 / 0')],
      [
        /^Declined/,
        (db) => db.transaction(() => book(db, 'b').then(() => Promise.reject(new NonRetryableError('Declined')))),
      ],
    ];
    for (const [, work] of cases)
      await run(async (ctx) => {
        const db = drizzle(ctx.pool);
        await book(db, 'first');
        await work(db, ctx);
      });

    expect((await outbox(database)).map(({ error }) => error)).toEqual(
      cases.map(([error]) => expect.stringMatching(error)),
    );
    expect(await database.query('select * from booked')).toEqual([]);
  });

  it('lets other calls into a transaction where nothing is lost by it', async () => {
    const database = await createAppDatabase();
    const run = await openHandler(database, BOOKED);

    await run(async (ctx) => {
      const db = drizzle(ctx.pool);
      await undoing(db, async (tx) => {
        await book(tx, 'undone');
        await Promise.all([db.execute(sql`select count(*) from booked`), ctx.readStream('s')]);
      });
      await db.transaction(async (tx) => {
        await book(db, 'beside');
        await undoing(tx, (inner) => book(inner, 'undone'));
      });
      // It comes while one is sending statements and another is about to begin, and waits for both.
      const sending = gate();
      await Promise.all([
        undoing(db, (tx) => sending.open() ?? book(tx, 'undone')),
        undoing(db, (tx) => book(tx, 'undone')),
        sending.pass().then(() => book(db, 'between')),
      ]);
      (await onClient(ctx.pool, 'begin', `insert into booked values ('discarded')`)).release(true);
      const failed = await onClient(ctx.pool, 'commit', 'begin', `insert into booked values ('failed')`);
      await failed.query('select 1 / 0').catch(swallow);
      await book(db, await failed.query('commit').then(({ command }) => command));
    });

    expect(await outbox(database)).toEqual([]);
    expect((await database.query('select note from booked')).map(({ note }) => note)).toEqual([
      'beside',
      'between',
      'ROLLBACK',
    ]);
  });

  it('says why a transaction inside another timed out, and stores nothing that comes after the end', async () => {
    const database = await createAppDatabase();
    const run = await openHandler(database, BOOKED, { timeout: '1s', retry: { maxAttempts: 1 } });
    const late = gate();
    let refused: Promise<string>;

    await run(({ pool }) => {
      refused = late
        .pass()
        .then(() => pool.query(`insert into booked values ('late')`))
        .catch(({ message }) => message);
      return drizzle(pool).transaction(() => drizzle(pool).transaction(swallow));
    });
    late.open();

    expect(await outbox(database)).toMatchObject([{ attempts: 1, error: expect.stringContaining('To nest one') }]);
    expect(await refused).toMatch(/after its handler had returned/);
    expect(await database.query('select * from booked')).toEqual([]);
  });

  it('costs no attempt when the connection is lost, though the ORM wraps the error and the handler catches it', async () => {
    const database = await createAppDatabase();
    const run = await openHandler(database, BOOKED);
    const attempts = [];

    await run(async ({ pool, attempt }) => {
      const db = drizzle(pool);
      await book(db, `run ${attempts.push(attempt)}`);
      if (attempts.length === 1) await db.execute(sql`select pg_terminate_backend(pg_backend_pid())`).catch(swallow);
      if (attempts.length === 2)
        await db.transaction((tx) => tx.execute(sql`select pg_terminate_backend(pg_backend_pid())`));
    });

    expect(attempts).toEqual([1, 1, 1]);
    expect(await database.query('select * from booked')).toEqual([{ note: 'run 3' }]);
  });

  it('is still a pool to Drizzle when both are minified', async () => {
    const outfile = resolve('.cache/minified-pool.cjs');
    mkdirSync('.cache', { recursive: true });
    const contents = `export { lendPool } from './lib/storage/drivers/lent-pool.ts'; export { drizzle } from 'drizzle-orm/node-postgres';`;
    buildSync({
      stdin: { contents, resolveDir: '.' },
      outfile,
      bundle: true,
      minify: true,
      platform: 'node',
      external: ['pg'],
    });
    const minified = await import(outfile);
    const calls = [];
    const send = async ({ text }) => calls.push(text);

    await minified
      .drizzle(minified.lendPool({ connect: () => ({ send, release: () => calls.push('release') }) }))
      .transaction(swallow);

    expect(calls).toEqual(['begin', 'commit', 'release']);
  });
});

describeMysql('ctx.pool', () => {
  it('points at the recipes when it is used, and not before', async () => {
    const database = await createAppDatabase();
    const run = await openHandler(database, 'create table booked (note text)');

    await run(({ pool }) => pool.end());
    await run(({ pool }) => pool.connect());
    await run(({ pool }) => drizzle(pool).execute(sql`select 1`));

    const refused = { error: expect.stringContaining('"On MySQL" in docs/own-tables.md') };
    expect(await outbox(database)).toMatchObject([refused, refused]);
  });
});
