// All that the chaos tests need to know about one kind of database.
import type { Transaction } from '../../lib/definition/saga-store.js';
import type { Driver } from '../../lib/storage/drivers/driver.js';
import type { Storage } from '../../lib/storage/port/storage.js';
import type { Tables } from '../../lib/storage/tables.js';
import { mysqlDialect } from './mysql.js';
import { postgres } from './postgres.js';
import type { Observed } from './record.js';

export interface Server {
  /** Of an empty database. */
  readonly url: string;
  restart(): Promise<void>;
  /** Ends the server with no shutdown, and starts it again. */
  crash(): Promise<void>;
  stop(): Promise<void>;
}

/** Running totals and sizes, for the soak. */
export interface Usage {
  readonly connections: number;
  /** With their indexes, by the name of each of the engine's tables but those that the event store makes grow. */
  readonly tableBytes: Record<string, number>;
  readonly polls: number;
  readonly pollMs: number;
  /** Read by all of the engine's statements. Unlike time, it does not depend on what else the machine is doing. */
  readonly blocks: number;
}

/** The runner's own way into a database, which no fault but the server's touches. */
export interface Witness {
  /** Makes the ledger, and triggers that copy every save, removal and skip. Call it once the schema is there. */
  watch(): Promise<void>;
  /** Commits if `work` gives true. It does not run if a transaction named `batch` has committed before. */
  once(batch: string, work: (tx: Transaction) => Promise<boolean>): Promise<void>;
  countSaves(sagaType: string): Promise<number>;
  /** Gives what has been copied and booked, and forgets it. */
  collect(): Promise<Observed>;
  /** Whether a deadline is set, due or not. */
  hasDeadlines(): Promise<boolean>;
  /** Has the server count and time polls. */
  timePolls(): Promise<void>;
  usage(): Promise<Usage>;
  close(): Promise<void>;
}

export interface Dialect {
  /** The statement that adds a saga id, a command id and an attempt to the ledger. */
  readonly book: string;
  startServer(): Promise<Server>;
  witness(url: string): Witness;
  storageOn(driver: Driver, tables: Tables): Storage;
}

export const DIALECTS = { postgres, mariadb: mysqlDialect('mariadb'), mysql: mysqlDialect('mysql') } satisfies Record<
  string,
  Dialect
>;
export type DialectName = keyof typeof DIALECTS;
