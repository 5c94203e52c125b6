import { SagalineError } from '../../definition/errors.js';
import type { Database } from '../../definition/saga-store.js';
import type { MigrationSessions, SendAsPg } from './pg-query.js';

/** A transaction as the engine's statements have it. */
export interface EngineDatabase extends Database {
  /** Runs a statement whose rows nobody reads, and sends the commit with it. `commit` then gives only that commit's outcome. */
  runLast?: ((sql: string, params: string[]) => Promise<void>) | undefined;
}

export interface OpenTransaction extends EngineDatabase {
  /** `query` for users' code, where the driver must know which statements are theirs. */
  queryForUser?: Database['query'];
  /** Also for users' code. Absent on MySQL. */
  sendAsPg?: SendAsPg;
  commit(): Promise<void>;
  /** Never throws, and does not wait for a statement that is still running, which the server is told to stop. */
  rollback(): Promise<void>;
}

export interface Listening {
  /** Throws if the connection is gone. */
  check(): Promise<void>;
  close(): void;
}

/** How many bytes of data fit in a row, a response and a call's arguments. `responseBytes` is a multiple of `rowBytes`. */
export interface CallLimits {
  readonly rowBytes: number;
  readonly responseBytes: number;
  readonly requestBytes: number;
}

/** Shorter limits on a client's silence, in ms, for a server that can enforce them. */
export interface Silence {
  readonly midCall: number;
  readonly betweenCalls?: number;
}

/**
 * A database client. `query` runs one statement in a transaction of its own.
 * A call that fails for want of a connection throws `database-unavailable`, and may still have committed.
 */
export interface Driver extends Database {
  readonly embedded: boolean;
  /** How many transactions can be open at once. */
  readonly connections: number;
  /** How many of those `listen` may yet take. */
  readonly mayListenOn?: number;
  /** How much data one page may read, and about how much it may write. */
  readonly pageBytes: number;
  /** The server commits a statement only once this process has read most of its reply. */
  readonly repliesBeforeCommit?: boolean;
  /** Absent when a call can be of any size. */
  readonly callLimits?: CallLimits;
  /**
   * Begins at READ COMMITTED. The database ends a transaction that one statement or one silence holds up for `timeout` ms.
   * What users' statements leave on the connection goes when it ends.
   * With `isLazy` the beginning may be sent with the first statement, which then meets its errors.
   */
  begin(timeout: number, silence?: Silence, isLazy?: boolean): Promise<OpenTransaction>;
  /** Calls back every `SLOW_CALL` ms for as long as a call has had no answer. */
  onSlowCall?(listener: () => void): void;
  /** Keeps a connection for a channel's notifications. Null if none can be spared. `channel` is a quoted name. */
  listen?(channel: string, onNotify: () => void): Promise<Listening | null>;
  /** For an app's `migrate`. On the embedded database, everything else waits until they are closed. */
  openMigrationSessions(): Promise<MigrationSessions>;
  close(): Promise<void>;
}

/** The most connections of a pool, unless the settings or the URL say otherwise. */
export const POOL_SIZE = 10;

/** Larger pages of big events need fewer round trips, but more memory and a longer commit. */
export const PAGE_BYTES = 2 * 1024 * 1024;

/**
 * PostgreSQL's lack of resources, shutdowns, disk faults, and a primary that has become a replica. Class 08 counts only if
 * it is not a statement's own error, as a wrong number of parameters or an unreachable foreign server is.
 */
export function isOutage(sqlState: string, isFromStatement: boolean): boolean {
  return /^(53[13]|57P|58030|25006|25P03)/.test(sqlState) || (sqlState.startsWith('08') && !isFromStatement);
}

/** The wait for a connection, new or from the pool. Shorter reports an outage sooner, but may take a busy pool for one. */
export const CONNECT_TIMEOUT = 10_000;
/** A paused cluster takes about 15 seconds to resume, and twice that after a day's pause. */
export const RESUME_TIME = 60_000;
/** A cut connection gives no sign, so every call has a limit. Shorter notices that sooner, but fails slow statements. */
export const QUERY_TIMEOUT = 60_000;
/** The limit on a migration's statements, and on the wait for another process's. */
export const MIGRATION_TIMEOUT = 10 * 60_000;
/** A call this slow may be waiting on a frozen worker's lock. Shorter finds that sooner, but checks more calls for nothing. */
export const SLOW_CALL = 500;
/** How long the server is given to take a request to stop a statement. */
export const CANCEL_TIMEOUT = 2000;
/** The most milliseconds that Node's timers and PostgreSQL's time limits take. */
export const MAX_TIMEOUT = 2 ** 31 - 1;

const LOGIN =
  'Check the user and the password in its URL, and whether the server lets that user in from here without TLS.';
const DATABASE = 'Create that database, or correct its name in the URL.';
const HOST = 'Check the host name in its URL.';

/** By the client's error code. These stay outages, since a server that is still being set up gives them too. */
const ADVICE: Readonly<Record<string, string>> = {
  '28000': LOGIN,
  '28P01': LOGIN,
  ER_ACCESS_DENIED_ERROR: LOGIN,
  ER_ACCESS_DENIED_NO_PASSWORD_ERROR: LOGIN,
  ER_PLUGIN_IS_NOT_LOADED:
    'Check the user and the password in its URL: MySQL can say this of an unknown user. If the user exists, have it log in with caching_sha2_password.',
  ER_DBACCESS_DENIED_ERROR: "Check the database's name in its URL, and grant the user access to it.",
  '3D000': DATABASE,
  ER_BAD_DB_ERROR: DATABASE,
  ENOTFOUND: HOST,
  EAI_AGAIN: HOST,
};

export function unavailable(error: unknown): SagalineError {
  // A refused connection to a name with several addresses has no message of its own.
  const { message, code } = error as NodeJS.ErrnoException;
  return new SagalineError(
    'database-unavailable',
    `The database is unavailable: ${message || code}. ${ADVICE[code ?? ''] ?? 'Check that it is running and that its URL is right.'}`,
    { cause: error },
  );
}
