import type { SagaSettings } from '../settings/settings.js';
import type { Barrier, Positions } from './model.js';
import { hasReached } from './partition.js';

export type WaitsFor = 'earlier-deadline' | 'commands' | 'barrier' | 'undelivered';

/** What is known of a due deadline's instance, from one snapshot. The barrier alone may be newer. */
export interface DeadlineFacts {
  /** A deadline of the instance that fell due before this one has yet to fire. */
  readonly hasEarlier: boolean;
  /** A command that was outstanding when the deadline fell due still is. */
  readonly hasCommands: boolean;
  /** Taken once those commands were done, so it covers their replies. */
  readonly barrier: Barrier | null;
  /** Of the instance's partition. */
  readonly checkpoints: Positions;
  /** An event from before the barrier is undelivered, or another deadline or a command's failure is. */
  readonly hasUndelivered: boolean;
}

/** What a due deadline must still wait for; null when it may fire. */
export function waitsFor({ deadlineOrder }: SagaSettings, facts: DeadlineFacts): WaitsFor | null {
  if (deadlineOrder === 'independent') return null;
  if (facts.hasCommands) return 'commands';
  if (facts.hasEarlier) return 'earlier-deadline';
  if (!facts.barrier || !hasReached(facts.checkpoints, facts.barrier.heads)) return 'barrier';
  return facts.hasUndelivered ? 'undelivered' : null;
}

const MAX_RECHECK_DELAY = 30_000;

/** A deadline that has waited long is looked at less often, so that many of them cannot crowd out the rest. */
export function recheckDelay(waited: number, pollingInterval: number): number {
  return Math.max(pollingInterval, Math.min(Math.round(waited / 10), MAX_RECHECK_DELAY));
}
