import pg from 'pg';
import { CONNECT_TIMEOUT, type Driver, PAGE_BYTES, POOL_SIZE, QUERY_TIMEOUT } from '../driver.js';
import { openMigrationSessions } from './migration-sessions.js';
import { marked, Session } from './session.js';
import { PoolStates } from './states.js';
import { begin } from './transaction.js';

/** Listening wakes a worker sooner, but holds a connection for good. A smaller pool keeps them all for work, and polls. */
const MIN_POOL_TO_LISTEN = 6;

/** The pools that are Sagaline's alone. */
const ownPools = new WeakSet<pg.Pool>();

export function createPool(config: pg.PoolConfig): pg.Pool {
  const pool = new pg.Pool({
    connectionTimeoutMillis: CONNECT_TIMEOUT,
    keepAlive: true,
    fallback_application_name: 'sagaline',
    ...config,
  });
  ownPools.add(pool);
  return pool;
}

/** A pool that the caller passed in stays the caller's to end, and keeps its size. */
export function openPg(database: string | pg.Pool, poolSize = POOL_SIZE): Driver {
  const pool = typeof database === 'string' ? createPool({ connectionString: database }) : database;
  // On AWS the pool is made before the settings are known.
  if (ownPools.has(pool)) pool.options.max = poolSize;
  // Without a listener, an idle connection's error ends the process.
  const onIdleError = (): void => {};
  pool.on('error', onIdleError);
  let listeners = 0;
  let onSlowCall = (): void => {};
  const states = new PoolStates(pool, !ownPools.has(pool));
  async function open(timeout: number): Promise<Session> {
    const session = await Session.open(pool, timeout, () => onSlowCall());
    states.noteOwnUse(session);
    return session;
  }
  return {
    embedded: false,
    repliesBeforeCommit: true,
    get connections() {
      return pool.options.max - listeners;
    },
    get mayListenOn() {
      return Number(listeners === 0 && pool.options.max >= MIN_POOL_TO_LISTEN);
    },
    pageBytes: PAGE_BYTES,
    async query(sql, params) {
      const session = await open(QUERY_TIMEOUT);
      return session.query<never>(marked(sql), params).finally(() => session.release(true));
    },
    begin: (timeout, _silence, isLazy = false) => begin(open, states, timeout, isLazy),
    onSlowCall(listener) {
      onSlowCall = listener;
    },
    async listen(channel, onNotify) {
      if (pool.options.max - listeners < MIN_POOL_TO_LISTEN) return null;
      const session = await open(QUERY_TIMEOUT);
      listeners++;
      session.onNotify(onNotify);
      const check = async (): Promise<void> => void (await session.send({ text: marked(`listen ${channel}`) }));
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
    openMigrationSessions: async () => openMigrationSessions(pool),
    async close() {
      onSlowCall = (): void => {};
      states.close();
      if (pool === database) pool.off('error', onIdleError);
      else await pool.end();
    },
  };
}
