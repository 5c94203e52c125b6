import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { describe, inject, onTestFinished } from 'vitest';
import type { Database, Row } from '../../lib/definition/saga-store.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { MIGRATION_TIMEOUT } from '../../lib/storage/drivers/driver.js';
import { startMysql } from '../../scripts/mysql-server.js';
import { startPostgres } from '../../scripts/postgres-server.js';
import { createMysqlDatabase } from './mysql.js';
import { recorderApp } from './recorder.js';
import { toMysql } from './to-mysql.js';

/** Which server this run of the tests is on. vitest.config.ts lists the files that run on more than PostgreSQL. */
export const server = inject('server');
const serverUrl = inject('serverUrl');

/** The one of two things that suits this run's server. */
export const byDialect = <P, M>(choice: { postgres: P; mysql: M }) => choice[server === 'postgres' ? server : 'mysql'];

/** A suite for any server. It is skipped when there is none. */
export const describeServer = describe.skipIf(!serverUrl);

/** Suites about one dialect, which do not exist on the other. */
const never = () => {};
export const describePostgres = byDialect({ postgres: describeServer, mysql: never });
export const describeMysql = byDialect({ postgres: never, mysql: describeServer });

/** A server of the test's own, to crash. Its commits are flushed. */
export async function startServer() {
  const started = await (server === 'postgres'
    ? startPostgres({ durable: true })
    : startMysql(server, { durable: true }));
  onTestFinished(() => started.stop('immediate'));
  return started;
}

/** It takes the server's own dialect. */
export type TestClient = Database;

export interface TestDatabase {
  readonly url: string;
  /** Write it for PostgreSQL, plainly: `toMysql` knows only a few spellings. */
  query<R = Row>(sql: string, params?: unknown[]): Promise<R[]>;
  /** Runs DDL as `sagaline schema` prints it. */
  runScript(script: string): Promise<unknown>;
  /** Cuts every connection and takes no more, for the rest of the test. */
  refuseConnections(): Promise<void>;
  /** A connection of its own, for transactions and locks. */
  client(): Promise<TestClient>;
}

// Tests cut connections on purpose; a query on a cut one still rejects.
const ignore = () => {};

async function open(url: string) {
  const client = new pg.Client(url).on('error', ignore);
  await client.connect();
  return client;
}

async function onServer(url: string, sql: string) {
  const client = await open(url);
  await client.query(sql).finally(() => client.end());
}

const urlOf = (name: string) => Object.assign(new URL(serverUrl as string), { pathname: name }).href;

/** The first test to need the template makes it. It has the schema, and no app is registered in it. */
async function prepareTemplate(serverUrl: string, name: string) {
  const client = await open(serverUrl);
  try {
    await client.query('select pg_advisory_lock(hashtext($1))', [name]);
    if ((await client.query('select from pg_database where datname = $1', [name])).rowCount) return;
    await client.query(`create database ${name}`);
    const { storage } = await openEngine(recorderApp(), { database: urlOf(name), intent: 'check' });
    await storage.transaction((tx) => tx.migrate(), MIGRATION_TIMEOUT).finally(() => storage.close());
  } finally {
    await client.end();
  }
}

let prepared: Promise<void> | undefined;

/** For a test that is not about the schema. On PostgreSQL it is there already, since a copy is quicker than a migration. */
export async function createAppDatabase(): Promise<TestDatabase> {
  if (server !== 'postgres' || !serverUrl) return createDatabase();
  prepared ??= prepareTemplate(serverUrl, inject('template'));
  await prepared;
  return createDatabase(inject('template'));
}

/** An empty database for the current test, closed and dropped when the test finishes. */
export async function createDatabase(template = 'template1'): Promise<TestDatabase> {
  if (!serverUrl) throw new Error('There is no database server. Put this test in describeServer.');
  const name = `sagaline_test_${randomUUID().replaceAll('-', '')}`;
  if (server !== 'postgres') return createMysqlDatabase(serverUrl, name);
  const url = urlOf(name);
  const pool = new pg.Pool({ connectionString: url, max: 4 }).on('error', ignore);
  const clients: pg.Client[] = [];

  onTestFinished(async () => {
    // Dropping comes first: it frees any query that still waits on a lock.
    await onServer(serverUrl, `drop database if exists ${name} with (force)`);
    await Promise.all([pool, ...clients].map((each) => each.end()));
  });
  await onServer(serverUrl, `create database ${name} template ${template}`);

  return {
    url,
    query: async (sql, params) => (await pool.query(sql, params)).rows,
    runScript: (script) => pool.query(script),
    async refuseConnections() {
      await onServer(serverUrl, `alter database ${name} allow_connections false`);
      await onServer(
        serverUrl,
        `select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '${name}'`,
      );
    },
    async client() {
      const client = await open(url);
      clients.push(client);
      return client;
    },
  };
}

/** Stores an event as another language would. `name` is sagaline_publish or sagaline_append, after any prefix. */
export function fromSql(db: TestDatabase, name: string, ...args: unknown[]) {
  // A procedure has no optional arguments.
  const all = Array.from({ length: name.endsWith('append') ? 6 : 4 }, (_, index) => args[index] ?? null);
  const [verb, params] = byDialect({ postgres: ['select', args] as const, mysql: ['call', all] as const });
  return db.query(`${verb} ${name}(${params.map((_, index) => `$${index + 1}`)})`, params);
}

export async function tablesOf(db: TestDatabase): Promise<string[]> {
  const schema = byDialect({ postgres: `'public'`, mysql: 'database()' });
  const rows = await db.query(
    `select lower(table_name) as name from information_schema.tables where table_schema = ${schema}`,
  );
  return rows.map(({ name }) => name);
}

/** For a test's own tables and handlers, which speak the server's dialect. */
export const native = (sql: string) => byDialect({ postgres: sql, mysql: toMysql(sql) });
