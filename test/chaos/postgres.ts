import { dirname, join } from 'node:path';
import pg from 'pg';
import { postgresStorage } from '../../lib/storage/postgres/storage.js';
import { startPostgres } from '../../scripts/postgres-server.js';
import type { Dialect, Witness } from './dialect.js';
import { LIKE_LEG, REFUSED, REPLY_MARK, RESTARTS, TICK } from './record.js';

const NOW = 'floor(extract(epoch from clock_timestamp()) * 1000)::float8';

const WATCH = `
  create table chaos_batches (name text primary key);
  create table chaos_ledger (seq bigserial, saga_id text, command_id text, attempt integer, made_by text, reply_id text);
  create index on chaos_ledger (seq);
  create table chaos_saves (seq bigserial, saga_type text, saga_id text, seen json, work text, ended boolean, is_step boolean default false, at float8 default ${NOW});
  create index on chaos_saves (saga_type, seq) where seen is not null;
  create table chaos_skips (seq bigserial, saga_id text, message_id text, topic text, reason text, at float8 default ${NOW});

  create function chaos_copy_save() returns trigger language plpgsql as $$ begin
    insert into chaos_saves (saga_type, saga_id, seen, work, ended)
    values (coalesce(new.saga_type, old.saga_type), coalesce(new.saga_id, old.saga_id), new.state->'seen', new.state->>'work', new.ended_at is not null);
    return null;
  end $$;
  create trigger copy after insert or update or delete on saga_instances for each row execute function chaos_copy_save();
  create trigger copy after insert or update or delete on tally_instances for each row execute function chaos_copy_save();

  create function chaos_copy_step() returns trigger language plpgsql as $$ begin
    insert into chaos_saves (saga_type, saga_id, seen, is_step) values (new.saga_type, new.saga_id, new.state::json->'seen', true);
    return null;
  end $$;
  create trigger copy_step after insert on sagaline_history for each row
    when (new.skipped is null and new.topic <> 'command' and new.saga_id like '%${RESTARTS}') execute function chaos_copy_step();

  create function chaos_copy_skip() returns trigger language plpgsql as $$ begin
    insert into chaos_skips (saga_id, message_id, topic, reason) values (new.saga_id, new.message_id, new.topic, new.skipped);
    return null;
  end $$;
  create trigger copy after insert on sagaline_history for each row when (new.skipped is not null) execute function chaos_copy_skip();

  create table chaos_failures (seq bigserial, message_id text, attempt integer, error text, at float8 default ${NOW});
  create function chaos_copy_failure() returns trigger language plpgsql as $$ begin
    insert into chaos_failures (message_id, attempt, error)
    values (coalesce(to_jsonb(new)->>'message_id', to_jsonb(new)->>'id'), new.attempts, new.error);
    return null;
  end $$;
  create trigger copy after insert or update on sagaline_undelivered for each row when (new.error is not null) execute function chaos_copy_failure();
  create trigger copy after update on sagaline_outbox for each row when (new.attempts > old.attempts) execute function chaos_copy_failure();

  create table chaos_claims (seq bigserial, command_id text, kind text, due_at float8, error text, at float8 default ${NOW});
  create function chaos_copy_claim() returns trigger language plpgsql as $$ begin
    insert into chaos_claims (command_id, kind, due_at, error) values (
      new.id, case when new.claim is null then 'ended' when old.claim is null then 'made' else 'taken over' end,
      floor(extract(epoch from new.due_at) * 1000), new.error);
    return null;
  end $$;
  create trigger copy_claim after update on sagaline_outbox for each row
    when (new.claim is distinct from old.claim and new.id ${LIKE_LEG}) execute function chaos_copy_claim();

  create table chaos_ticks (seq bigserial, occurrence float8, at float8 default ${NOW});
  create function chaos_copy_tick() returns trigger language plpgsql as $$ begin
    insert into chaos_ticks (occurrence) values ((new.data::json->>'at')::float8);
    return null;
  end $$;
  create trigger copy after insert on sagaline_capture for each row when (new.type = '${TICK}') execute function chaos_copy_tick();

  create function chaos_book_reply() returns trigger language plpgsql as $$ begin
    insert into chaos_ledger (saga_id, command_id, attempt, made_by, reply_id)
    values (split_part(new.id, '.', 1), split_part(new.id, '${REPLY_MARK}', 1), 0, 'reply', new.id);
    return null;
  end $$;
  create trigger book after insert on sagaline_capture for each row when (strpos(new.id, '${REPLY_MARK}') > 0) execute function chaos_book_reply();

  alter table chaos_saves set (autovacuum_enabled = false);
  alter table chaos_ledger set (autovacuum_enabled = false);
  alter table sagaline_capture add constraint ${REFUSED} check (strpos(data, '${REFUSED}') = 0);
  alter table saga_instances add constraint ${REFUSED} check (strpos(state::text, '${REFUSED}') = 0);
  alter table tally_instances add constraint ${REFUSED} check (strpos(state::text, '${REFUSED}') = 0);
  alter table sagaline_outbox add constraint ${REFUSED} check (strpos(data, '${REFUSED}') = 0)`;

const SAVES = 'from chaos_saves where saga_type = $1 and seen is not null';

const WORK = `
  select work, count(*)::integer from chaos_saves where work is not null group by 1
  union all select 'commands by ' || made_by, count(*)::integer from chaos_ledger group by 1`;

// The event store, its positions and the record of operators' actions are kept for good.
const TABLES = `
  select relname as name, autovacuum_count::integer as vacuums,
    case when relname <> 'sagaline_positions' then pg_total_relation_size(relid)::float8 end as bytes
  from pg_stat_user_tables where relname !~ '^chaos_|event_store$|actions$' order by 1`;
const countRows = (table: string): string =>
  `select count(*)::integer from ${table} ${table === 'sagaline_positions' ? `where topic = 'capture'` : ''}`;

// A statement's blocks include those of all that it calls.
const CALLS = `
  select name, sum(calls)::float8 as calls, sum(shared_blks_hit + shared_blks_read)::float8 as blocks, sum(total_exec_time) as ms
  from pg_stat_statements, substring(query from '^select \\(?"sagaline_(\\w+)"\\(') name
  where name is not null group by 1 order by 1`;

// The server is crashed on purpose; a query on a lost connection still rejects.
const ignore = () => {};

function witness(url: string): Witness {
  const pool = new pg.Pool({ connectionString: url, max: 20 }).on('error', ignore);
  pool.on('connect', (client) => client.on('error', ignore));
  const rows = async (sql: string, params?: unknown[]) => (await pool.query(sql, params)).rows;
  const number = async (sql: string, params?: unknown[]) => Number((await rows(sql, params))[0]?.n ?? 0);
  const take = (table: string, columns: string) =>
    rows(`with taken as (delete from ${table} returning *) select ${columns} from taken order by seq`);

  return {
    watch: async () => void (await pool.query(WATCH)),
    async once(batch, work) {
      const client = await pool.connect();
      try {
        await client.query('begin');
        const { rowCount } = await client.query('insert into chaos_batches values ($1) on conflict do nothing', [
          batch,
        ]);
        await client.query(rowCount && (await work(client)) ? 'commit' : 'rollback');
        client.release();
      } catch (error) {
        client.release(true);
        throw error;
      }
    },
    countSaves: (sagaType, after) => number(`select count(*) as n ${SAVES} and seq > $2`, [sagaType, after]),
    lastSave: (sagaType) => number(`select seq as n ${SAVES} order by seq desc limit 1`, [sagaType]),
    lastBooking: () => number('select max(seq) as n from chaos_ledger'),
    countCommands: () => number('select count(*) as n from sagaline_outbox'),
    countWork: async () => Object.fromEntries((await rows(WORK)).map(({ work, count }) => [work, count])),
    schemaVersion: async () => (await rows('select max(version) from sagaline_migrations'))[0].max,
    isSending: async () => (await rows(`select from pg_stat_activity where wait_event = 'ClientWrite'`)).length > 0,
    collect: async () => ({
      saves: await take('chaos_saves', 'saga_id as "sagaId", seen, ended, is_step as "isStep", at'),
      skips: await take('chaos_skips', 'saga_id as "sagaId", message_id as "messageId", topic, reason, at'),
      ledger: await take(
        'chaos_ledger',
        'saga_id as "sagaId", command_id as "commandId", attempt, reply_id as "replyId"',
      ),
      failures: await take('chaos_failures', 'message_id as "messageId", attempt, error, at'),
      claims: await take('chaos_claims', 'command_id as "commandId", kind, due_at as "dueAt", error, at'),
      ticks: await take('chaos_ticks', 'occurrence, at'),
    }),
    backdateRecurrence: async (nextAt) =>
      void (await rows('update sagaline_recurrences set next_at = $1', [new Date(nextAt)])),
    hasDeadlines: async () => (await rows('select from saga_deadlines limit 1')).length > 0,
    async meter(vacuumSeconds) {
      await pool.query('create extension pg_stat_statements');
      await pool.query('alter system set shared_preload_libraries = pg_stat_statements');
      await pool.query(`alter system set autovacuum_naptime = ${vacuumSeconds}`);
    },
    async usage() {
      const tables = await rows(TABLES);
      for (const table of tables) table.rows = (await rows(countRows(table.name)))[0].count;
      return { tables, calls: await rows(CALLS) };
    },
    close: () => pool.end(),
  };
}

/** It all holds from the server's next start. Gives the path that it then listens on. */
async function configure(url: string): Promise<string> {
  const client = new pg.Client(url);
  await client.connect();
  const home = dirname((await client.query('show data_directory')).rows[0].data_directory);
  await client.query(`alter system set unix_socket_directories = ${client.escapeLiteral(home)}`);
  // The default is a minute, and the server is seldom up for so long.
  await client.query('alter system set autovacuum_naptime = 5');
  await client.query(`alter system set shared_buffers = '512MB'`);
  await client.end();
  return join(home, `.s.PGSQL.${client.port}`);
}

export const postgres: Dialect = {
  book: 'insert into chaos_ledger (saga_id, command_id, attempt, made_by) values ($1::text, $2::text, $3::integer, $4::text)',
  hasPool: true,
  async startServer() {
    const { url, stop, restart } = await startPostgres();
    const socketPath = await configure(url);
    await restart();
    return { url, socketPath, restart, crash: () => stop('immediate').then(restart), stop: () => stop('immediate') };
  },
  witness,
  storageOn: postgresStorage,
};
