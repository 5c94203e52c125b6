import { SagalineError } from '../definition/errors.js';
import type { Driver, EngineDatabase, OpenTransaction } from './drivers/driver.js';
import type { UserDatabase } from './drivers/pg-query.js';
import { type LockStatements, lockAppMigration } from './migration-lock.js';
import type { OpenStorageTransaction, Operations, Storage, StorageTransaction } from './port/storage.js';
import type { ShortestLease } from './shortest-lease.js';
import type { Tables } from './tables.js';

/** For a transaction whose caller gives none. Longer lets slow work finish, and a stuck one keep its locks. */
const TRANSACTION_TIMEOUT = 30_000;
/** Kept from handlers, for pages, leases, claims and settlements. Those are short, so they can share it. */
const ENGINE_CONNECTIONS = 1;

/** A port's operations, each taking a dialect's connection first. */
export type ImplementationOn<Connection, Port> = {
  [Name in keyof Port]: Port[Name] extends (...args: infer Args) => infer Result
    ? (connection: Connection, ...args: Args) => Result
    : never;
};

export function bind<Connection>(
  operations: ImplementationOn<Connection, Operations>,
  connection: Connection,
): Operations {
  const entries = Object.entries<(connection: Connection, ...args: never[]) => unknown>(operations);
  return Object.fromEntries(entries.map(([name, run]) => [name, run.bind(null, connection)])) as unknown as Operations;
}

const CONNECTION = Symbol('connection');

/**
 * Like `bind`, for transactions. There is one for each command, which uses few operations, so each is bound when it is asked for.
 * They are inherited, and a spread misses them: use `withTransaction`.
 */
export function binderFor<Connection>(
  operations: ImplementationOn<Connection, Operations>,
): (connection: Connection, db: StorageTransaction['db']) => StorageTransaction {
  const prototype = {};
  for (const [name, run] of Object.entries<(connection: Connection, ...args: never[]) => unknown>(operations)) {
    Object.defineProperty(prototype, name, {
      enumerable: true,
      get(this: { [CONNECTION]: Connection }) {
        return run.bind(null, this[CONNECTION]);
      },
    });
  }
  return (connection, db) => Object.assign(Object.create(prototype), { [CONNECTION]: connection, db });
}

/** The storage, with its operations running in `tx`. */
export function withTransaction(storage: Storage, tx: StorageTransaction): Storage {
  const within: Record<string, unknown> = { ...storage };
  for (const name in tx) within[name] = tx[name as keyof StorageTransaction];
  return within as unknown as Storage;
}

/** Only what may run in a caller's own transaction, since this is done for each of its writes. */
export function bindWithin<Connection>(
  { storeEvents, readEventsById }: ImplementationOn<Connection, Operations>,
  connection: Connection,
): ReturnType<Storage['within']> {
  return { storeEvents: storeEvents.bind(null, connection), readEventsById: readEventsById.bind(null, connection) };
}

/** Commits if `work` returns. */
export async function complete<T>(tx: Omit<OpenTransaction, 'query'>, work: () => Promise<T>): Promise<T> {
  try {
    const result = await work();
    await tx.commit();
    return result;
  } catch (error) {
    await tx.rollback();
    throw error;
  }
}

/** What a dialect supplies. */
export interface StorageParts extends Pick<Storage, 'dialect' | 'within' | 'listen' | 'builtInStore'> {
  /** Each in a transaction of its own. */
  readonly operations: Operations;
  readonly lease: ShortestLease;
  readonly migrationLock: LockStatements;
  /** Both are the one transaction. */
  inTransaction(db: EngineDatabase, forUser: UserDatabase): StorageTransaction;
}

export function assembleStorage(
  driver: Driver,
  tables: Tables,
  { operations, lease, migrationLock, inTransaction, ...parts }: StorageParts,
): Storage {
  async function begin(timeout: number, isLazy = false, betweenCalls = timeout): Promise<OpenStorageTransaction> {
    const {
      query,
      queryForUser = query,
      sendAsPg,
      runLast,
      commit,
      rollback,
    } = await driver.begin(timeout, { midCall: lease.ms, betweenCalls }, isLazy);
    let isRolledBack = false;
    // A statement that was still queued would reach the connection after the rollback, and there commit by itself.
    const untilRollback = <Send extends (...args: never[]) => Promise<unknown>>(send: Send): Send =>
      ((...args) =>
        isRolledBack
          ? Promise.reject(new SagalineError('invalid-input', 'The transaction is over.'))
          : send(...args)) as Send;
    const forUser = { query: untilRollback(queryForUser), sendAsPg: sendAsPg && untilRollback(sendAsPg) };
    const forEngine = { query: untilRollback(query), runLast: runLast && untilRollback(runLast) };
    return Object.assign(inTransaction(forEngine, forUser), {
      commit,
      rollback(): Promise<void> {
        isRolledBack = true;
        return rollback();
      },
    });
  }

  return {
    ...lease.watch(operations),
    ...parts,
    tables,
    embedded: driver.embedded,
    get connections() {
      return driver.connections;
    },
    handlerConnections: Math.max(1, driver.connections - (driver.mayListenOn ?? 0) - ENGINE_CONNECTIONS),
    pageBytes: driver.pageBytes,
    begin,
    async transaction(work, timeout) {
      const tx = await begin(timeout ?? TRANSACTION_TIMEOUT, false, timeout ?? lease.ms);
      return complete(tx, () => work(tx));
    },
    lockAppMigration: (onWait) => lockAppMigration(driver, migrationLock, onWait),
    openMigrationSessions: () => driver.openMigrationSessions(),
    close: () => driver.close(),
  };
}
