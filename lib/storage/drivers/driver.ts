import type { Database } from '../../definition/saga-store.js';

export interface OpenTransaction extends Database {
  commit(): Promise<void>;
  /** Never throws, and does not wait for a statement that is still running. */
  rollback(): Promise<void>;
}

/**
 * A database client. `query` runs one statement in a transaction of its own.
 * A call that fails for want of a connection throws `database-unavailable`, and may still have committed.
 */
export interface Driver extends Database {
  readonly embedded: boolean;
  /** How many transactions can be open at once. */
  readonly connections: number;
  /** How much data one page may read, and about how much it may write. */
  readonly pageBytes: number;
  /** Begins at READ COMMITTED. The database ends a transaction that one statement or one silence holds up for `timeout` ms. */
  begin(timeout: number): Promise<OpenTransaction>;
  close(): Promise<void>;
}

export const PAGE_BYTES = 2 * 1024 * 1024;
