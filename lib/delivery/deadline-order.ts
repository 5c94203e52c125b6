import { compareText } from '../definition/compare-text.js';
import type { SagaSettings } from '../settings/settings.js';
import type { Barrier, NewDeadline, Partition, Positions } from './model.js';
import { hasReached, lowestCheckpoints } from './partition.js';
import type { SagaRules } from './rules.js';

export type WaitsFor = 'earlier-deadline' | 'commands' | 'barrier' | 'undelivered';

/** What is known of a due deadline's instance, from one snapshot. Only the barrier may be newer. */
export interface DeadlineFacts {
  /** A deadline of the instance that fell due before this one has yet to fire. */
  readonly hasEarlier: boolean;
  /** A command that was outstanding when the deadline fell due still is. */
  readonly hasCommands: boolean;
  /** Taken once those commands were done, so it covers their replies. */
  readonly barrier: Barrier | null;
  /** See `checkpointsFor`. */
  readonly checkpoints: Positions;
  /** An event from before the barrier is undelivered, or another deadline or a command's failure is. */
  readonly hasUndelivered: boolean;
}

/** The times that storage reads for a due deadline. */
export interface DeadlineTimes {
  readonly dueAt: number;
  readonly scheduledAt: number;
  /** When the earliest falls due of the instance's deadlines that are not being fired with this one. */
  readonly otherDueAt: number | null;
  /** When the oldest command of the instance that is still in the outbox was sent. Every lane counts, but no detached command. */
  readonly commandSentAt: number | null;
}

/** Which of its instance's work comes before a deadline. One that was set in the past counts as due from when it was set. */
export function whatIsAhead(times: DeadlineTimes): Pick<DeadlineFacts, 'hasEarlier' | 'hasCommands'> {
  const { dueAt, scheduledAt, otherDueAt, commandSentAt } = times;
  return {
    hasEarlier: otherDueAt !== null && otherDueAt < dueAt,
    hasCommands: commandSentAt !== null && commandSentAt <= Math.max(dueAt, scheduledAt),
  };
}

/** An event that goes by a second key can come through any partition, and wait in the key's queue. */
export function hasSecondKeys({ spec }: SagaRules): boolean {
  return spec.keys.length > 0;
}

/**
 * How far the events have been read that could be for an instance in `partition`.
 * Each dialect's claim of deadlines does the same in SQL, to read it in one snapshot with the other facts.
 */
export function checkpointsFor(rules: SagaRules, partitions: readonly Partition[], partition: number): Positions {
  return lowestCheckpoints(partitions.filter((each) => hasSecondKeys(rules) || each.partition === partition));
}

type Ordered = Pick<NewDeadline, 'dueAt' | 'type' | 'key'>;

/** The order in which due deadlines fire. PostgreSQL sorts them so in `claim_deadlines`. */
export function byFiringOrder(a: Ordered, b: Ordered): number {
  return a.dueAt - b.dueAt || compareText(a.type, b.type) || compareText(a.key, b.key);
}

/** What a due deadline must still wait for; null when it may fire. */
export function waitsFor({ deadlineOrder }: SagaSettings, facts: DeadlineFacts): WaitsFor | null {
  if (deadlineOrder === 'independent') return null;
  if (facts.hasCommands) return 'commands';
  if (facts.hasEarlier) return 'earlier-deadline';
  if (!facts.barrier || !hasReached(facts.checkpoints, facts.barrier.heads)) return 'barrier';
  return facts.hasUndelivered ? 'undelivered' : null;
}

// Longer delays between looks cost fewer queries, and make a deadline later once it is free to fire.
/** The time that a deadline has waited is divided by this to give the delay. */
const RECHECK_DIVISOR = 10;
const MAX_RECHECK_DELAY = 30_000;

/** A deadline that has waited long is looked at less often, so that many of them cannot crowd out the rest. */
export function recheckDelay(waited: number, pollingInterval: number): number {
  return Math.max(pollingInterval, Math.min(Math.round(waited / RECHECK_DIVISOR), MAX_RECHECK_DELAY));
}
