import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { drizzle } from 'drizzle-orm/node-postgres';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { defineApp, saga } from 'sagaline';
import { expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { createDatabase, describePostgres } from '../support/database.js';
import { open } from '../support/engine.js';
import { readBlocks } from '../support/markdown.js';

const page = 'docs/producers.md';
const folder = resolve('.cache/producers');
mkdirSync(folder, { recursive: true });
for (const { file, code } of readBlocks(page, 'ts')) writeFileSync(`${folder}/${file}`, code);
const { OrderPlaced, producer } = await import(`${folder}/events.ts`);

async function setUp() {
  const db = await createDatabase();
  await db.query(`create table orders (id text primary key check (id <> 'refused'))`);
  const order = saga('order', { state: z.string() }).start(OrderPlaced, { sagaId: 'orderId' }, () => 'placed');
  const shop = await open(defineApp({ ...producer, sagas: [order] }), db);
  const stepOf = (id) => shop.drain().then(async () => (await shop.find(order, id))?.state);
  return { db, stepOf, events: await open(producer, db) };
}

describePostgres('the producer recipes', () => {
  it.each([
    ['pg', (pool) => pool],
    ['drizzle', (pool) => drizzle(pool)],
    ['kysely', (pool) => new Kysely({ dialect: new PostgresDialect({ pool }) })],
  ])('commit an event with its row, or neither, through %s', async (name, wrap) => {
    const { db, events, stepOf } = await setUp();
    const pool = new pg.Pool({ connectionString: db.url }).on('error', () => {});
    onTestFinished(() => pool.end());
    const { placeOrder } = await import(`${folder}/with-${name}.ts`);
    const awkward = `o'$1"; --`;
    await events.publish(OrderPlaced({ orderId: 'other' }, { id: 'placed-twin' }));

    await placeOrder(wrap(pool), events, awkward);
    await expect(placeOrder(wrap(pool), events, 'refused')).rejects.toThrow();
    await expect(placeOrder(wrap(pool), events, 'twin')).rejects.toMatchObject({ code: 'event-id-conflict' });

    expect([await stepOf(awkward), await stepOf('refused')]).toEqual(['placed', undefined]);
    expect(await db.query('select id from orders')).toEqual([{ id: awkward }]);
  });

  it('publish and append in plain SQL', async () => {
    const { db, events, stepOf } = await setUp();

    await (await db.client()).query(readBlocks(page, 'sql')[0].code);

    expect(await stepOf('o-1')).toBe('placed');
    expect(await events.readStream('order-o-1')).toMatchObject([{ type: 'OrderNoted', version: 1 }]);
    await expect(db.query(`select sagaline_append('order-o-1', 'X', '{}', 0)`)).rejects.toMatchObject({
      code: 'SG004',
    });
  });
});
