import { defineApp, event, OptimisticLockError, saga } from 'sagaline';
import { checkSagaStore } from 'sagaline/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createDatabase, describePostgres } from '../support/database.js';

const Opened = event('Opened', z.object({ id: z.string() }));
const sagaOf = (type) => saga(type, { state: z.null() }).start(Opened, { sagaId: 'id' }, () => null);

async function check(store, types = ['one']) {
  const db = await createDatabase();
  await db.query('create table mine (type text, id text, body text, version float8, primary key (type, id))');
  await checkSagaStore(defineApp({ name: 'test', topics: { capture: [Opened] }, sagas: types.map(sagaOf), store }), {
    database: db.url,
  });
  return db;
}

const ownStore = ({ firstVersion = () => Math.floor(Math.random() * 1e12) } = {}) => ({
  async find(tx, type, id) {
    const [row] = (await tx.query('select * from mine where type = $1 and id = $2', [type, id])).rows;
    return row ? { ...JSON.parse(row.body), version: row.version } : null;
  },
  async save(tx, type, id, saved, version) {
    const sql =
      version === null
        ? 'insert into mine values ($1, $2, $3, $4) on conflict do nothing'
        : 'update mine set body = $3, version = version + 1 where (type, id, version) = ($1, $2, $4)';
    const { rowCount } = await tx.query(sql, [type, id, JSON.stringify(saved), version ?? firstVersion()]);
    if (rowCount === 0) throw new OptimisticLockError();
  },
  async delete(tx, type, id) {
    await tx.query('delete from mine where type = $1 and id = $2', [type, id]);
  },
});

/** A store whose three methods all see their type and id through `change`. */
const keyedBy = (change) => () =>
  Object.fromEntries(
    Object.entries(ownStore()).map(([name, method]) => [
      name,
      (tx, type, id, ...rest) => method(tx, ...change(type, id), ...rest),
    ]),
  );

describePostgres('checkSagaStore', () => {
  it.each([
    ['the built-in store', undefined],
    ['a store with a table of its own', () => ownStore()],
  ])('passes %s and leaves no instance behind', async (_, store) => {
    const db = await check(store, ['one', 'two']);

    expect(await db.query('select id from mine union all select saga_id from saga_instances')).toEqual([]);
  });

  it.each([
    ['starts versions at 1', () => ownStore({ firstVersion: () => 1 }), 'first version is random'],
    ['folds case', keyedBy((type, id) => [type, id.toLowerCase()]), 'ids are compared exactly'],
    ['ignores the saga type', keyedBy((_type, id) => ['any', id]), 'within their saga type'],
    ['does not delete', (builtIn) => ({ ...builtIn, delete: async () => {} }), 'delete removes'],
    [
      'swallows a conflict',
      (builtIn) => ({ ...builtIn, save: (...args) => builtIn.save(...args).catch(() => {}) }),
      'A stale version was accepted',
    ],
    [
      'throws its own error on a conflict',
      (builtIn) => ({
        ...builtIn,
        save: (...args) => builtIn.save(...args).catch(() => Promise.reject(new Error('taken'))),
      }),
      'It threw something else: taken',
    ],
    [
      'passes the state through jsonb',
      (builtIn) => ({
        ...builtIn,
        async save(tx, type, id, saved, version) {
          await tx.query('select $1::jsonb', [JSON.stringify(saved.state)]);
          await builtIn.save(tx, type, id, saved, version);
        },
      }),
      'every JSON state',
    ],
    [
      'reads the version and then writes',
      () => ({
        ...ownStore(),
        async save(tx, type, id, saved, version) {
          if (version === null) return ownStore().save(tx, type, id, saved, null);
          if ((await this.find(tx, type, id))?.version !== version) throw new OptimisticLockError();
          await tx.query('update mine set body = $3, version = version + 1 where (type, id) = ($1, $2)', [
            type,
            id,
            JSON.stringify(saved),
          ]);
        },
      }),
      'Both updates won',
    ],
    [
      'drops absent ids from findMany',
      (builtIn) => ({
        ...builtIn,
        findMany: async (tx, type, ids) =>
          (await builtIn.list(tx, type, { after: null, limit: 9 })).filter(({ id }) => ids.includes(id)),
      }),
      'findMany',
    ],
    [
      'ignores the limit of list',
      (builtIn) => ({ ...builtIn, list: (tx, type, page) => builtIn.list(tx, type, { ...page, limit: 9 }) }),
      'pages in id order',
    ],
    [
      'ignores the time in listEnded',
      (builtIn) => ({
        ...builtIn,
        listEnded: (tx, type) => builtIn.listEnded(tx, type, { before: new Date('2999-01-01'), limit: 9 }),
      }),
      'ended before the time',
    ],
  ])('fails a store that %s', async (_, store, rule) => {
    await expect(check(store, rule.includes('saga type') ? ['one', 'two'] : undefined)).rejects.toThrow(rule);
  });
});
