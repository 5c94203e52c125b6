import type { Positions } from '../../delivery/model.js';

export interface RemovalRequest {
  readonly sagaType: string;
  readonly before: number;
  readonly limit: number;
  /** The ended instances that the app's own store offers; null to take them from the built-in one. */
  readonly sagaIds: readonly string[] | null;
}

export interface RetentionOperations {
  /** How far every partition of the type has read. */
  readLowestCheckpoints(sagaType: string): Promise<Positions>;
  /** Removes instances that ended before `before` and have nothing outstanding, with their history. Gives their ids. */
  removeEnded(request: RemovalRequest): Promise<string[]>;
  /** Removes steps that belong to no instance. Gives how many. */
  removeOrphanSteps(sagaType: string, before: number, limit: number): Promise<number>;
  /** Removes captured events older than `age` that every consumer has read. Gives how many. */
  removeCaptured(age: number, limit: number): Promise<number>;
}
