import type { SagaStore, Transaction } from '../../definition/saga-store.js';
import type { Driver, Listening } from '../drivers/driver.js';
import type { UserDatabase } from '../drivers/pg-query.js';
import type { MigrationLock } from '../migration-lock.js';
import type { Tables } from '../tables.js';
import type { AgendaOperations } from './agenda.js';
import type { CheckingOperations } from './checking.js';
import type { ConsumerOperations } from './consumers.js';
import type { ControlOperations } from './control.js';
import type { DeadlineOperations } from './deadlines.js';
import type { ErasureOperations } from './erasure.js';
import type { GroupOperations } from './groups.js';
import type { HistoryOperations } from './history.js';
import type { OutboxOperations } from './outbox.js';
import type { RecurrenceOperations } from './recurrences.js';
import type { RetentionOperations } from './retention.js';
import type { SelectionOperations } from './selections.js';
import type { ServerlessOperations } from './serverless.js';
import type { StartupOperations } from './startup.js';
import type { TopicOperations } from './topics.js';
import type { UndoOperations } from './undos.js';
import type { WaitingOperations } from './waiting.js';

/** All that the engine asks of a database. Each operation is atomic; times are epoch ms on the database's clock. */
export interface Operations
  extends TopicOperations,
    StartupOperations,
    CheckingOperations,
    ConsumerOperations,
    DeadlineOperations,
    RecurrenceOperations,
    WaitingOperations,
    OutboxOperations,
    GroupOperations,
    HistoryOperations,
    RetentionOperations,
    ErasureOperations,
    SelectionOperations,
    ServerlessOperations,
    AgendaOperations,
    UndoOperations,
    ControlOperations {}

export interface StorageTransaction extends Operations {
  /** For users' own statements. */
  readonly db: UserDatabase;
}

export interface OpenStorageTransaction extends StorageTransaction {
  commit(): Promise<void>;
  /** Never throws. */
  rollback(): Promise<void>;
}

export interface Storage
  extends Operations,
    Pick<Driver, 'embedded' | 'connections' | 'pageBytes' | 'openMigrationSessions' | 'close'> {
  readonly dialect: 'postgres' | 'mysql';
  /** How many connections handlers' transactions may hold at once. The rest are the engine's. */
  readonly handlerConnections: number;
  readonly tables: Tables;
  readonly builtInStore: SagaStore;
  /** `timeout` bounds each statement and each silence, so that a frozen process cannot keep its locks. See `Driver.begin`. */
  begin(timeout: number, isLazy?: boolean): Promise<OpenStorageTransaction>;
  /** Commits if `work` returns. Inside it, use only `tx`: the embedded database has one connection. */
  transaction<T>(work: (tx: StorageTransaction) => Promise<T>, timeout?: number): Promise<T>;
  /** Keeps other processes from running an app's `migrate`. Null if one does for too long. */
  lockAppMigration(onWait: () => void): Promise<MigrationLock | null>;
  /** Calls back soon after most commits that store events. Null where that cannot be had. */
  listen?(onEvents: () => void): Promise<Listening | null>;
  /** Writes to the topics in a caller's own transaction. */
  within(tx: Transaction): Pick<Operations, 'storeEvents' | 'readEventsById'>;
}
