import { type DatabaseOption, openDriver } from './drivers/open-driver.js';
import type { Storage } from './port/storage.js';
import { postgresStorage } from './postgres/storage.js';
import type { Tables } from './tables.js';

export async function openStorage(database: DatabaseOption, tables: Tables): Promise<Storage> {
  return postgresStorage(await openDriver(database), tables);
}
