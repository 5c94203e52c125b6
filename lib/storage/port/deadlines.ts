import type { DeadlineFacts, WaitsFor } from '../../delivery/deadline-order.js';
import type { Barrier, DeadlineRef, Incoming } from '../../delivery/model.js';

export interface ClaimedDeadline extends DeadlineFacts {
  readonly sagaId: string;
  readonly partition: number;
  /** More than 1 when an earlier claim came to nothing. */
  readonly claims: number;
  readonly waitingSince: number | null;
  readonly message: Incoming & DeadlineRef;
}

export interface DeadlineBatch {
  readonly sagaType: string;
  readonly epoch: number;
  /** In the order they fell due. */
  readonly deadlines: readonly ClaimedDeadline[];
}

export interface DeadlineRequest {
  readonly sagas: readonly {
    readonly sagaType: string;
    readonly generation: number;
    readonly maxRows: number;
    /** Its events can come through any partition, and wait in a key's queue. */
    readonly hasKeys?: boolean;
  }[];
  readonly maxBytes: number;
}

export interface Postponement extends DeadlineRef {
  readonly sagaId: string;
  readonly id: string;
  /** Null to keep its place. */
  readonly checkAt: number | null;
  readonly waitsFor: WaitsFor | null;
  readonly barrier: Barrier | null;
  /** Its handler is still running, so the claim stands. */
  readonly running: boolean;
}

export interface DeadlineOperations {
  /** Takes or renews the row lease of each saga type, and gives the types now held. */
  holdDeadlineLeases(owner: string, sagaTypes: readonly string[], timeout: number): Promise<string[]>;
  releaseDeadlineLeases(owner: string): Promise<void>;
  claimDeadlines(
    request: DeadlineRequest,
  ): Promise<{ readonly now: number; readonly batches: readonly DeadlineBatch[] }>;
  postponeDeadlines(sagaType: string, deadlines: readonly Postponement[]): Promise<void>;
}
