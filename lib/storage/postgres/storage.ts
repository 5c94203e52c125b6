import type { Transaction } from '../../definition/saga-store.js';
import type { CallLimits, Driver } from '../drivers/driver.js';
import type { OpenStorageTransaction, Operations, Storage } from '../port/storage.js';
import type { Tables } from '../tables.js';
import { builtInStore } from './built-in-store.js';
import { engineName } from './names.js';
import { operations } from './operations.js';
import { Sql } from './sql.js';

const TRANSACTION_TIMEOUT = 30_000;

function bind(connection: Transaction, tables: Tables, limits?: CallLimits): Operations {
  const sql = new Sql(connection, tables, limits);
  const entries = Object.entries<(sql: Sql, ...args: never[]) => unknown>(operations);
  return Object.fromEntries(entries.map(([name, run]) => [name, run.bind(null, sql)])) as unknown as Operations;
}

export function postgresStorage(driver: Driver, tables: Tables): Storage {
  async function begin(timeout: number): Promise<OpenStorageTransaction> {
    const { query, commit, rollback } = await driver.begin(timeout);
    return Object.assign(bind({ query }, tables, driver.callLimits), { db: { query }, commit, rollback });
  }

  return {
    ...bind(driver, tables, driver.callLimits),
    tables,
    embedded: driver.embedded,
    get connections() {
      return driver.connections;
    },
    pageBytes: driver.pageBytes,
    builtInStore: builtInStore(tables, driver.callLimits),
    begin,
    async transaction(work, timeout = TRANSACTION_TIMEOUT) {
      const tx = await begin(timeout);
      try {
        const result = await work(tx);
        await tx.commit();
        return result;
      } catch (error) {
        await tx.rollback();
        throw error;
      }
    },
    within: (tx) => ({ storeEvents: operations.storeEvents.bind(null, new Sql(tx, tables)) }),
    listen: async (onEvents) => (await driver.listen?.(engineName(tables, 'bell'), onEvents)) ?? null,
    close: () => driver.close(),
  };
}
