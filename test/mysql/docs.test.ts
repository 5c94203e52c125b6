import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import mysql from 'mysql2/promise';
import { defineApp, saga } from 'sagaline';
import { expect, it, onTestFinished } from 'vitest';
import * as z from 'zod';
import { createDatabase, describeMysql } from '../support/database.js';
import { open } from '../support/engine.js';
import { readBlocks } from '../support/markdown.js';

const page = 'docs/mysql.md';
const folder = resolve('.cache/mysql-recipes');
mkdirSync(folder, { recursive: true });
for (const { file, code } of readBlocks(page, 'ts')) writeFileSync(`${folder}/${file}`, code);
const { OrderPlaced, placeOrder } = await import(`${folder}/with-mysql2.ts`);

const order = saga('order', { state: z.string() }).start(OrderPlaced, { sagaId: 'orderId' }, () => 'placed');
const app = defineApp({ name: 'shop', topics: { capture: [OrderPlaced] }, sagas: [order] });

describeMysql('the MySQL page', () => {
  it('publishes through mysql2 and in plain SQL, as a user with only the privileges that it lists', async () => {
    const db = await createDatabase();
    const name = new URL(db.url).pathname.slice(1);
    const user = name.slice(-30);
    await db.query(`create table orders (id varchar(20) primary key, check (id <> 'refused'))`);
    await db.query(`create user '${user}'@'127.0.0.1' identified by 'p@ss/word'`);
    onTestFinished(() => db.query(`drop user '${user}'@'127.0.0.1'`).then(() => {}));
    await db.query(
      `grant select, insert, update, delete, execute, create, create routine, alter routine on ${name}.* to '${user}'@'127.0.0.1'`,
    );
    const url = Object.assign(new URL(db.url), {
      username: user,
      password: encodeURIComponent('p@ss/word'),
      search: 'allowPublicKeyRetrieval=true',
    }).href;
    const shop = await open(app, url);
    const pool = mysql.createPool(url);
    onTestFinished(() => pool.end());

    await placeOrder(pool, shop, 'kept');
    await expect(placeOrder(pool, shop, 'refused')).rejects.toThrow();
    await db.runScript(readBlocks(page, 'sql')[0].code);
    await shop.drain();

    expect(await db.query('select saga_id from saga_instances order by 1')).toEqual([
      { saga_id: 'kept' },
      { saga_id: 'o-1' },
    ]);
    expect(await shop.readStream('order-o-1')).toMatchObject([{ version: 1, metadata: { correlationId: 'c-1' } }]);
    const stateOf = (call) => pool.query(`call ${call}`).catch(({ sqlState }) => sqlState);
    expect(await stateOf(`sagaline_publish('X', '{', null, null)`)).toBe('22023');
    expect(await stateOf(`sagaline_publish('X', '{}', 'placed-o-1', null)`)).toBe('SG003');
    expect(await stateOf(`sagaline_append('order-o-1', 'X', '{}', 0, null, null)`)).toBe('SG004');
  });
});
