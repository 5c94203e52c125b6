import pg from 'pg';
import { SagalineError } from '../../definition/errors.js';
import type { Database } from '../../definition/saga-store.js';
import {
  CONNECT_TIMEOUT,
  type Driver,
  isOutage,
  MAX_TIMEOUT,
  type OpenTransaction,
  PAGE_BYTES,
  QUERY_TIMEOUT,
  unavailable,
} from './driver.js';

/** A smaller pool keeps all of its connections for work. */
const MIN_POOL_TO_LISTEN = 6;

function ignore(): void {}

/** One checked-out connection. */
class Session implements Database {
  readonly #client: pg.PoolClient;
  readonly #timeout: number;
  #running = 0;
  #lost: unknown;
  #released = false;
  readonly #onError = (error: unknown): void => {
    this.#lost ??= error;
  };

  constructor(client: pg.PoolClient, timeout: number) {
    this.#client = client;
    this.#timeout = timeout;
    client.on('error', this.#onError);
  }

  // With a callback: an error can come in the packet that opens the connection, before a promise's reader could listen for it.
  static open(pool: pg.Pool, timeout: number): Promise<Session> {
    return new Promise((resolve, reject) =>
      pool.connect((error, client) =>
        client && !error ? resolve(new Session(client, timeout)) : reject(unavailable(error)),
      ),
    );
  }

  onNotify(listener: () => void): void {
    this.#client.on('notification', listener);
  }

  get isUsable(): boolean {
    return this.#running === 0 && !this.#lost && !this.#released;
  }

  // The extended protocol takes one statement, with or without parameters.
  async query<R>(text: string, values: unknown[] = []): Promise<{ rows: R[]; rowCount: number }> {
    const { rows, rowCount } = await this.send({ text, values, queryMode: 'extended' } as pg.QueryConfig);
    return { rows, rowCount: rowCount ?? 0 };
  }

  async send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    if (this.#released) throw new SagalineError('invalid-input', 'The transaction is over.');
    this.#running++;
    try {
      return await this.#client.query({ ...config, query_timeout: this.#timeout } as pg.QueryConfig);
    } catch (error) {
      const { code = '', severity, file, syscall, message } = error as pg.DatabaseError & NodeJS.ErrnoException;
      // A pooler's errors name no source file.
      const isFromStatement = file !== undefined && severity !== 'FATAL';
      if (severity ? isOutage(code, isFromStatement) : syscall || message === 'Query read timeout')
        this.#lost ??= error;
      throw this.#lost ? unavailable(this.#lost) : error;
    } finally {
      this.#running--;
    }
  }

  /** A connection in an unknown state is closed, which also rolls it back. */
  release(isClean: boolean): void {
    if (this.#released) return;
    const keep = isClean && this.isUsable;
    this.#released = true;
    if (keep) this.#client.off('error', this.#onError);
    this.#client.release(!keep);
  }
}

async function begin(pool: pg.Pool, timeout: number): Promise<OpenTransaction> {
  const limit = Math.min(Math.ceil(timeout), MAX_TIMEOUT - CONNECT_TIMEOUT);
  const session = await Session.open(pool, limit + CONNECT_TIMEOUT);
  async function rollback(): Promise<void> {
    const ended = session.isUsable && (await session.send({ text: 'rollback' }).catch(ignore));
    session.release(Boolean(ended));
  }
  try {
    await session.send({
      text: `begin isolation level read committed; set local statement_timeout = ${limit}; set local idle_in_transaction_session_timeout = ${limit}`,
    });
  } catch (error) {
    session.release(false);
    throw error;
  }
  return {
    query: (sql, params) => session.query(sql, params),
    rollback,
    async commit() {
      const { command } = await session.send({ text: 'commit' }).finally(() => session.release(true));
      if (command !== 'COMMIT') throw new Error('A statement failed earlier, so the transaction was rolled back.');
    },
  };
}

export function createPool(config: pg.PoolConfig): pg.Pool {
  return new pg.Pool({
    connectionTimeoutMillis: CONNECT_TIMEOUT,
    keepAlive: true,
    fallback_application_name: 'sagaline',
    ...config,
  });
}

/** A pool that the caller passed in stays the caller's to end. */
export function openPg(database: string | pg.Pool): Driver {
  const pool = typeof database === 'string' ? createPool({ connectionString: database }) : database;
  // Without a listener, an idle connection's error ends the process.
  const onIdleError = (): void => {};
  pool.on('error', onIdleError);
  let listeners = 0;
  return {
    embedded: false,
    get connections() {
      return pool.options.max - listeners;
    },
    pageBytes: PAGE_BYTES,
    async query(sql, params) {
      const session = await Session.open(pool, QUERY_TIMEOUT);
      return session.query<never>(sql, params).finally(() => session.release(true));
    },
    begin: (timeout) => begin(pool, timeout),
    async listen(channel, onNotify) {
      if (pool.options.max - listeners < MIN_POOL_TO_LISTEN) return null;
      const session = await Session.open(pool, QUERY_TIMEOUT);
      listeners++;
      session.onNotify(onNotify);
      const check = async (): Promise<void> => void (await session.send({ text: `listen ${channel}` }));
      const close = (): void => {
        listeners--;
        session.release(false);
      };
      await check().catch((error: unknown) => {
        close();
        throw error;
      });
      return { check, close };
    },
    async close() {
      if (pool === database) pool.off('error', onIdleError);
      else await pool.end();
    },
  };
}
