import pLimit from 'p-limit';
import {
  CONNECT_TIMEOUT,
  type Driver,
  MAX_TIMEOUT,
  type OpenTransaction,
  PAGE_BYTES,
  QUERY_TIMEOUT,
} from './driver.js';
import { type Connections, openConnections } from './mysql-pool.js';
import { Session } from './mysql-session.js';
import type { MysqlAddress } from './mysql-url.js';

const TO_SAVEPOINT = /^\s*rollback\s+(work\s+)?to\b/i;

const LIMITS = [
  'wait_timeout',
  'net_read_timeout',
  'net_write_timeout',
  'innodb_lock_wait_timeout',
  'lock_wait_timeout',
];

/** Each server reads one of the two comments. MySQL can limit the time of a select only. */
function setLimits(autocommit: 0 | 1, seconds: number | null): string {
  const each = LIMITS.map((name) => `${name} = ${seconds ?? 'default'}`);
  // A second more, so that a wait for a lock is reported as that.
  const statement = (unit: number): number | string => (seconds === null ? 'default' : (seconds + 1) * unit);
  return `set autocommit = ${autocommit}, ${each.join(', ')} /*M! , max_statement_time = ${statement(1)} */ /*!80000 , max_execution_time = ${statement(1000)} */`;
}

function ignore(): void {}

/** The transaction starts with its first statement, which may therefore be `set transaction`. */
async function begin(pool: Connections, timeout: number): Promise<OpenTransaction> {
  const limit = Math.min(timeout, MAX_TIMEOUT - CONNECT_TIMEOUT);
  const session = await Session.open(pool, limit + CONNECT_TIMEOUT);
  await session.prepare(setLimits(0, Math.ceil(limit / 1000)));
  const inTurn = pLimit(1);
  // The server would go on after a failed statement, and after a deadlock even in a new transaction.
  let hasFailed = false;

  async function query<R>(sql: string, params?: unknown[]): Promise<{ rows: R[]; rowCount: number }> {
    if (hasFailed && session.isUsable && !TO_SAVEPOINT.test(sql))
      throw new Error('A statement failed earlier, so the transaction is aborted.');
    hasFailed = true;
    const result = await session.query<R>(sql, params);
    hasFailed = false;
    return result;
  }

  /** Turning autocommit on would commit, so the transaction must have ended. */
  async function release(hasEnded: unknown): Promise<void> {
    // A `set names` in a procedure outlasts the call, and would garble the states read next.
    const reset = `${setLimits(1, null)}, names utf8mb4`;
    session.release(Boolean(hasEnded && (await session.query(reset).catch(ignore))));
  }

  async function rollback(): Promise<void> {
    const isIdle = session.isUsable && inTurn.activeCount + inTurn.pendingCount === 0;
    await (isIdle ? inTurn(() => session.query('rollback').then(release, () => release(false))) : release(false));
  }

  return {
    query: (sql, params) => inTurn(() => query(sql, params)),
    rollback,
    async commit() {
      try {
        await inTurn(() => query('commit').then(release));
      } catch (error) {
        await rollback();
        throw error;
      }
    },
  };
}

export function openMysql(address: MysqlAddress): Driver {
  const pool = openConnections(address);
  return {
    embedded: false,
    connections: address.connectionLimit,
    pageBytes: PAGE_BYTES,
    async query(sql, params) {
      const session = await Session.open(pool, QUERY_TIMEOUT);
      return session.query<never>(sql, params).finally(() => session.release(true));
    },
    begin: (timeout) => begin(pool, timeout),
    close: pool.close,
  };
}
