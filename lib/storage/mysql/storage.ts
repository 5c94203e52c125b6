import { assembleStorage, bind } from '../assemble.js';
import type { Driver } from '../drivers/driver.js';
import type { Storage } from '../port/storage.js';
import type { Tables } from '../tables.js';
import { builtInStore } from './built-in-store.js';
import { borrow, lend } from './connections.js';
import { operations } from './operations.js';
import { Sql } from './sql.js';

export function mysqlStorage(driver: Driver, tables: Tables): Storage {
  return assembleStorage(driver, tables, {
    operations: bind(operations, new Sql(driver, tables, driver)),
    builtInStore: builtInStore(tables),
    inTransaction: (db) => Object.assign(bind(operations, new Sql(db, tables)), { db: lend(db) }),
    within: (tx) => ({ storeEvents: operations.storeEvents.bind(null, new Sql(borrow(tx), tables)) }),
  });
}
