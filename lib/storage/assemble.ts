import type { Database } from '../definition/saga-store.js';
import type { Driver, OpenTransaction } from './drivers/driver.js';
import type { OpenStorageTransaction, Operations, Storage, StorageTransaction } from './port/storage.js';
import type { Tables } from './tables.js';

const TRANSACTION_TIMEOUT = 30_000;
const MIN_CONNECTIONS_TO_SPLIT = 6;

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
export interface StorageParts extends Pick<Storage, 'within' | 'listen' | 'builtInStore'> {
  /** Each in a transaction of its own. */
  readonly operations: Operations;
  inTransaction(db: Database): StorageTransaction;
}

export function assembleStorage(
  driver: Driver,
  tables: Tables,
  { operations, inTransaction, ...parts }: StorageParts,
): Storage {
  async function begin(timeout: number): Promise<OpenStorageTransaction> {
    const { query, commit, rollback } = await driver.begin(timeout);
    return Object.assign(inTransaction({ query }), { commit, rollback });
  }

  return {
    ...operations,
    ...parts,
    tables,
    embedded: driver.embedded,
    get connections() {
      return driver.connections;
    },
    pageBytes: driver.pageBytes,
    splitsCommits: !driver.callLimits && driver.connections >= MIN_CONNECTIONS_TO_SPLIT,
    begin,
    async transaction(work, timeout = TRANSACTION_TIMEOUT) {
      const tx = await begin(timeout);
      return complete(tx, () => work(tx));
    },
    close: () => driver.close(),
  };
}
