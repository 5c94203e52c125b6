// The bank example with its two statements, which only PostgreSQL takes, replaced by the same in MySQL's dialect.
import bank from '../../examples/bank/sagaline.app.js';
import type { Database } from '../../lib/definition/saga-store.js';
import { defineApp, handle } from '../../lib/index.js';
import { toMysql } from '../support/to-mysql.js';

export const TABLES = `create table accounts (id varchar(20) primary key, cents bigint not null);
  create table ledger (transfer_id varchar(20) not null, kind varchar(20) not null, account text not null, cents bigint not null)`;

function translating(db: Database): Database {
  return {
    async query(sql, params = []) {
      if (!sql.startsWith('with changed')) return db.query(toMysql(sql), params);
      const changed = await db.query('update accounts set cents = cents + ? where id = ?', [params[3], params[2]]);
      return changed.rowCount === 0 ? { rows: [], rowCount: 0 } : db.query('insert into ledger values (?)', [params]);
    },
  };
}

export const mysqlBank = defineApp({
  ...bank,
  commands: bank.commands.map(({ command, '~spec': { run, retry, timeout } }) =>
    handle(command, (data, ctx) => run?.(data, { ...ctx, db: translating(ctx.db) }), { retry, timeout }),
  ),
});
