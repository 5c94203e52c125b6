import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { describe, inject, onTestFinished } from 'vitest';
import type { Row } from '../../lib/definition/saga-store.js';

const serverUrl = inject('postgresUrl');

/** A suite that is skipped when there is no PostgreSQL server. */
export const describePostgres = describe.skipIf(!serverUrl);

export interface TestDatabase {
  readonly url: string;
  query<R = Row>(sql: string, params?: unknown[]): Promise<R[]>;
  /** A connection of its own, for transactions and locks. */
  client(): Promise<pg.Client>;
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

/** An empty database for the current test, closed and dropped when the test finishes. */
export async function createDatabase(): Promise<TestDatabase> {
  if (!serverUrl) throw new Error('There is no PostgreSQL server. Put this test in describePostgres.');
  const name = `sagaline_test_${randomUUID().replaceAll('-', '')}`;
  const url = Object.assign(new URL(serverUrl), { pathname: name }).href;
  const pool = new pg.Pool({ connectionString: url, max: 4 }).on('error', ignore);
  const clients: pg.Client[] = [];

  onTestFinished(async () => {
    // Dropping comes first: it frees any query that still waits on a lock.
    await onServer(serverUrl, `drop database if exists ${name} with (force)`);
    await Promise.all([pool, ...clients].map((each) => each.end()));
  });
  await onServer(serverUrl, `create database ${name}`);

  return {
    url,
    query: async (sql, params) => (await pool.query(sql, params)).rows,
    async client() {
      const client = await open(url);
      clients.push(client);
      return client;
    },
  };
}
