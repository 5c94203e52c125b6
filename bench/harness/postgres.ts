import pg from 'pg';
import { startPostgres } from '../../scripts/postgres-server.js';
import type { Database, Dialect } from './dialect.js';

export const postgres: Dialect = {
  scheme: /^postgres(ql)?:\/\//,
  defaultPort: 5432,
  start: async () => (await startPostgres({ durable: true })).url,

  async open(url: string): Promise<Database> {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    return { url, query: async (sql, params) => (await client.query(sql, params)).rows, close: () => client.end() };
  },

  async create(server: Database, name: string, original?: string): Promise<void> {
    await server.query(`create database ${name} ${original ? `template ${original} strategy file_copy` : ''}`);
  },

  async drop(server: Database, name: string): Promise<void> {
    await server.query(`drop database if exists ${name} with (force)`);
  },

  async settle(database: Database): Promise<void> {
    // Statistics that call a table empty would mislead the planner once the run fills it.
    const tables = await database.query<{ name: string }>(
      'select relid::regclass::text as name from pg_stat_user_tables where pg_relation_size(relid) > 0',
    );
    if (tables.length > 0) await database.query(`vacuum analyze ${tables.map(({ name }) => name).join(', ')}`);
    await database.query('checkpoint');
  },
};
