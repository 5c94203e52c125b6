import { isMysql } from './drivers/mysql-url.js';
import { type DatabaseSource, openDriver } from './drivers/open-driver.js';
import type { Storage } from './port/storage.js';
import { postgresStorage } from './postgres/storage.js';
import type { Tables } from './tables.js';

export async function openStorage(database: DatabaseSource, tables: Tables): Promise<Storage> {
  const storageOn = isMysql(database) ? (await import('./mysql/storage.js')).mysqlStorage : postgresStorage;
  return storageOn(await openDriver(database), tables);
}
