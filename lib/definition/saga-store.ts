// biome-ignore lint/suspicious/noExplicitAny: as in pg, callers know their own columns.
export type Row = Record<string, any>;

/**
 * A caller's open transaction. A pg client fits as it is, and so does a mysql2/promise connection.
 *
 * @example
 * const confirm = (tx: Transaction) => bank.publish(Credited({ transferId: 't-1' }), { tx });
 */
export interface Transaction {
  query(sql: string, params: unknown[]): Promise<{ rows: unknown[] } | [rows: unknown, fields: unknown]>;
}

/**
 * The engine's open transaction, lent to a command handler or a store.
 *
 * @example
 * const balanceOf = async (db: Database, id: string) =>
 *   (await db.query<{ cents: number }>('select cents from accounts where id = $1', [id])).rows[0]?.cents;
 */
export interface Database {
  query<R = Row>(sql: string, params?: unknown[]): Promise<{ rows: R[]; rowCount: number }>;
}

/**
 * An instance as a `SagaStore` is asked to save it.
 *
 * @example
 * const toRow = ({ state, upgradeCount, ended }: SavedInstance) => [JSON.stringify(state), upgradeCount, ended];
 */
export interface SavedInstance {
  /** A JSON value: the state as its schema encodes it. */
  readonly state: unknown;
  readonly upgradeCount: number;
  readonly ended: boolean;
}

/**
 * An instance as a `SagaStore` finds it.
 *
 * @example
 * const found: FoundInstance = { state: { step: 'done' }, upgradeCount: 0, ended: true, version: 48_213 };
 */
export interface FoundInstance extends SavedInstance {
  readonly version: number;
  /** When it ended, if the store keeps that. */
  readonly endedAt?: Date | null;
}

/**
 * Where instances are kept. Every method must work through `tx`, the saga's transaction.
 *
 * @example
 * const archiving = (builtIn: SagaStore): SagaStore => ({
 *   ...builtIn,
 *   async delete(tx, sagaType, sagaId) {
 *     await tx.query('insert into removed (saga_id) values ($1)', [sagaId]);
 *     await builtIn.delete(tx, sagaType, sagaId);
 *   },
 * });
 */
export interface SagaStore {
  find(tx: Database, sagaType: string, sagaId: string): Promise<FoundInstance | null>;
  /**
   * Inserts, with a random version, when `expectedVersion` is null; otherwise updates and raises the version.
   * Throws `OptimisticLockError` if the row is not as expected.
   */
  save(
    tx: Database,
    sagaType: string,
    sagaId: string,
    saved: SavedInstance,
    expectedVersion: number | null,
  ): Promise<void>;
  /** An absent row is fine. */
  delete(tx: Database, sagaType: string, sagaId: string): Promise<void>;
  /** Finds a page's instances in one go, in the order of `sagaIds`. Without it, `find` is called for each. */
  findMany?(tx: Database, sagaType: string, sagaIds: readonly string[]): Promise<(FoundInstance | null)[]>;
  /** Up to `limit` instances with ids after `after`, in id order. Without it, instances cannot be listed. */
  list?(
    tx: Database,
    sagaType: string,
    page: { after: string | null; limit: number },
  ): Promise<(FoundInstance & { id: string })[]>;
  /** The ids of up to `limit` instances that ended before `before`, oldest first. Without it, retention keeps them. */
  listEnded?(tx: Database, sagaType: string, page: { before: Date; limit: number }): Promise<string[]>;
}
