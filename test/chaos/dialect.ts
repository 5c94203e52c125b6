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
  /** A Unix socket's buffer is small. Loopback TCP would take a whole page without making the server wait. */
  readonly socketPath: string;
  restart(): Promise<void>;
  /** Ends the server with no shutdown, and starts it again. */
  crash(): Promise<void>;
  stop(): Promise<void>;
}

/** Running totals and sizes, for the soak. */
export interface Usage {
  /** Each of the engine's tables that should level off. `bytes` includes indexes, and is null if it grows with the store. */
  readonly tables: { name: string; rows: number; bytes: number | null; vacuums: number }[];
  /** The calls of each of the engine's functions, with the blocks that they read and the time that they took. */
  readonly calls: { name: string; calls: number; blocks: number; ms: number }[];
}

/** The runner's own way into a database, which no fault but the server's touches. */
export interface Witness {
  /**
   * Makes the ledger, triggers that copy every save, removal, skip, failure, claim on a leg, occurrence and lone reply, and
   * constraints that refuse some rows. Call it once the schema is there.
   */
  watch(): Promise<void>;
  /** Commits if `work` gives true. It does not run if a transaction named `batch` has committed before. */
  once(batch: string, work: (tx: Transaction) => Promise<boolean>): Promise<void>;
  /** Of those whose number is above `after`. */
  countSaves(sagaType: string, after: number): Promise<number>;
  /** The number of the latest save. */
  lastSave(sagaType: string): Promise<number>;
  /** The number of the latest booking. */
  lastBooking(): Promise<number>;
  /** Of those in the outbox. */
  countCommands(): Promise<number>;
  /** How many saves and bookings there are of each kind, such as "commands by first". */
  countWork(): Promise<Record<string, number>>;
  schemaVersion(): Promise<number>;
  /** Whether the server is waiting for a client to take more of a reply. */
  isSending(): Promise<boolean>;
  /** Gives what has been copied and booked, and forgets it. */
  collect(): Promise<Observed>;
  /** As if no worker had run since before this occurrence. */
  backdateRecurrence(nextAt: number): Promise<void>;
  /** Whether a deadline is set, due or not. */
  hasDeadlines(): Promise<boolean>;
  /** From its next start, the server counts the work of each call, and looks for tables to vacuum this often. */
  meter(vacuumSeconds: number): Promise<void>;
  usage(): Promise<Usage>;
  close(): Promise<void>;
}

export interface Dialect {
  /** The statement that adds a saga id, a command id, an attempt and a version of Sagaline to the ledger. */
  readonly book: string;
  /** Whether handlers can use `ctx.pool`. */
  readonly hasPool: boolean;
  startServer(): Promise<Server>;
  witness(url: string): Witness;
  storageOn(driver: Driver, tables: Tables): Storage;
}

export const DIALECTS = { postgres, mariadb: mysqlDialect('mariadb'), mysql: mysqlDialect('mysql') } satisfies Record<
  string,
  Dialect
>;
export type DialectName = keyof typeof DIALECTS;
