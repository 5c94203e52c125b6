import mysql from 'mysql2/promise';
import { mysqlStorage } from '../../lib/storage/mysql/storage.js';
import { type Flavor, startMysql } from '../../scripts/mysql-server.js';
import type { Dialect, Witness } from './dialect.js';
import { LIKE_LEG, REFUSED, REPLY_MARK, RESTARTS, TICK } from './record.js';

const NOW = `timestampdiff(microsecond, '1970-01-01', utc_timestamp(6) + interval timestampdiff(microsecond, now(6), sysdate(6)) microsecond) div 1000`;
const TEXT = 'text character set utf8mb4';

const copySave = (table: string) =>
  ['insert', 'update', 'delete'].map((change) => {
    const [row, state] = change === 'delete' ? ['old', 'null, false'] : ['new', 'new.state, new.ended_at is not null'];
    return `create trigger ${table}_${change} after ${change} on ${table} for each row
      insert into chaos_saves (saga_type, saga_id, state, ended, at) values (${row}.saga_type, ${row}.saga_id, ${state}, ${NOW})`;
  });

const copyFailure = (table: string, change: string, id: string, when: string) =>
  `create trigger ${table}_${change} after ${change} on ${table} for each row
   if ${when} then
     insert into chaos_failures (message_id, attempt, error, at) values (new.${id}, new.attempts, new.error, ${NOW});
   end if`;

const refuse = (table: string, column: string) =>
  `alter table ${table} add constraint ${REFUSED}_${table} check (instr(${column}, '${REFUSED}') = 0)`;

const WATCH = [
  'create table chaos_batches (name varbinary(512) primary key)',
  `create table chaos_ledger (seq serial, saga_id ${TEXT}, command_id ${TEXT}, attempt integer, made_by ${TEXT}, reply_id ${TEXT})`,
  `create table chaos_saves (seq serial, saga_type varbinary(100), saga_id ${TEXT}, state medium${TEXT}, ended boolean, is_step boolean, at bigint, index (saga_type))`,
  `create table chaos_skips (seq serial, saga_id ${TEXT}, message_id ${TEXT}, topic ${TEXT}, reason ${TEXT}, at bigint)`,
  ...['SAGA_INSTANCES', 'TALLY_INSTANCES'].flatMap(copySave),
  `create trigger copy_skip after insert on sagaline_history for each row
   if new.skipped is not null then
     insert into chaos_skips (saga_id, message_id, topic, reason, at) values (new.saga_id, new.message_id, new.topic, new.skipped, ${NOW});
   elseif new.topic <> 'command' and new.saga_id like '%${RESTARTS}' then
     insert into chaos_saves (saga_type, saga_id, state, is_step, at) values (new.saga_type, new.saga_id, new.state, true, ${NOW});
   end if`,
  `create table chaos_failures (seq serial, message_id ${TEXT}, attempt integer, error ${TEXT}, at bigint)`,
  copyFailure('sagaline_undelivered', 'insert', 'message_id', 'new.error is not null'),
  copyFailure('sagaline_undelivered', 'update', 'message_id', 'new.error is not null'),
  copyFailure('sagaline_outbox', 'update', 'id', 'new.attempts > old.attempts'),
  `create table chaos_claims (seq serial, command_id ${TEXT}, kind ${TEXT}, due_at bigint, error ${TEXT}, at bigint)`,
  `create trigger copy_claim after update on sagaline_outbox for each row
   if not (new.claim <=> old.claim) and new.id ${LIKE_LEG} then
     insert into chaos_claims (command_id, kind, due_at, error, at) values (
       new.id, case when new.claim is null then 'ended' when old.claim is null then 'made' else 'taken over' end,
       timestampdiff(microsecond, '1970-01-01', new.due_at) div 1000, new.error, ${NOW});
   end if`,
  'create table chaos_ticks (seq serial, occurrence bigint, at bigint)',
  `create trigger copy_event after insert on sagaline_capture for each row
   if new.type = '${TICK}' then
     insert into chaos_ticks (occurrence, at) values (json_value(new.data, '$.at'), ${NOW});
   elseif instr(new.id, '${REPLY_MARK}') > 0 then
     insert into chaos_ledger (saga_id, command_id, attempt, made_by, reply_id)
     values (substring_index(new.id, '.', 1), substring_index(new.id, '${REPLY_MARK}', 1), 0, 'reply', new.id);
   end if`,
  refuse('SAGA_INSTANCES', 'state'),
  refuse('TALLY_INSTANCES', 'state'),
  refuse('sagaline_outbox', 'data'),
  refuse('sagaline_capture', 'data'),
];

const WORK = `
  select json_value(state, '$.work') as work, count(*) as n from chaos_saves where state is not null and is_step is null group by 1
  union all select concat('commands by ', made_by), count(*) from chaos_ledger group by 1`;

const SENDING = `select 1 from information_schema.processlist where state in ('Writing to net', 'Sending to client')`;

const noSoak = () => Promise.reject(new Error('The soak runs on PostgreSQL only.'));

function witness(url: string): Witness {
  const pool = mysql.createPool({ uri: url, connectionLimit: 20 });
  // The server is crashed on purpose; a query on a lost connection still rejects.
  pool.on('connection', (connection) => connection.on('error', () => {}));
  const rows = async (sql: string, params?: unknown[]) => (await pool.query(sql, params))[0];
  const number = async (sql: string, params?: unknown[]) => Number((await rows(sql, params))[0].n);
  async function take(table: string, columns: string) {
    const taken = await rows(`select seq, ${columns} from ${table} order by seq`);
    if (taken.length > 0) await rows(`delete from ${table} where seq in (?)`, [taken.map(({ seq }) => seq)]);
    return taken.map(({ seq, ...row }) => row);
  }

  return {
    async watch() {
      for (const sql of WATCH) await rows(sql);
    },
    // At the server's default level, REPEATABLE READ, as most applications are.
    async once(batch, work) {
      const connection = await pool.getConnection();
      try {
        await connection.query('begin');
        const [{ affectedRows }] = await connection.query('insert ignore into chaos_batches values (?)', [batch]);
        await connection.query(affectedRows && (await work(connection)) ? 'commit' : 'rollback');
        connection.release();
      } catch (error) {
        connection.destroy();
        throw error;
      }
    },
    countSaves: (sagaType, after) =>
      number('select count(*) as n from chaos_saves where saga_type = ? and state is not null and seq > ?', [
        sagaType,
        after,
      ]),
    lastSave: (sagaType) => number('select max(seq) as n from chaos_saves where saga_type = ?', [sagaType]),
    lastBooking: () => number('select max(seq) as n from chaos_ledger'),
    countCommands: () => number('select count(*) as n from sagaline_outbox'),
    countWork: async () => Object.fromEntries((await rows(WORK)).map(({ work, n }) => [work, n])),
    schemaVersion: async () => (await rows('select max(version) as n from sagaline_migrations'))[0].n,
    isSending: async () => (await rows(SENDING)).length > 0,
    collect: async () => ({
      saves: (await take('chaos_saves', 'saga_id as sagaId, state, ended, is_step as isStep, at')).map(
        ({ state, ended, ...save }) => ({
          ...save,
          seen: JSON.parse(state)?.seen ?? null,
          ended: Boolean(ended),
        }),
      ),
      skips: await take('chaos_skips', 'saga_id as sagaId, message_id as messageId, topic, reason, at'),
      ledger: await take('chaos_ledger', 'saga_id as sagaId, command_id as commandId, attempt, reply_id as replyId'),
      failures: await take('chaos_failures', 'message_id as messageId, attempt, error, at'),
      claims: await take('chaos_claims', 'command_id as commandId, kind, due_at as dueAt, error, at'),
      ticks: await take('chaos_ticks', 'occurrence, at'),
    }),
    backdateRecurrence: async (nextAt) =>
      void (await rows(`update sagaline_recurrences set next_at = timestamp('1970-01-01') + interval ? second`, [
        nextAt / 1000,
      ])),
    hasDeadlines: async () => (await rows('select 1 from SAGA_DEADLINES limit 1')).length > 0,
    meter: noSoak,
    usage: noSoak,
    close: () => pool.end().catch(() => {}),
  };
}

export function mysqlDialect(flavor: Flavor): Dialect {
  return {
    book: 'insert into chaos_ledger (saga_id, command_id, attempt, made_by) values (?, ?, ?, ?)',
    hasPool: false,
    async startServer() {
      // Unlike PostgreSQL, it would lose unflushed commits when only the process dies.
      const { url, stop, restart } = await startMysql(flavor, { durable: true });
      const connection = await mysql.createConnection(url);
      const [[{ socketPath }]] = await connection.query('select @@socket as socketPath');
      await connection.end();
      return { url, socketPath, restart, crash: () => stop('immediate').then(restart), stop: () => stop('immediate') };
    },
    witness,
    storageOn: mysqlStorage,
  };
}
