import type { Envelope, NewEvent } from '../../definition/envelope.js';
import type { Interruptions, Suspicion } from '../../delivery/failure.js';
import type { GroupsRead, Spacing } from '../../delivery/groups.js';
import type { CommandPlace } from '../../delivery/messages.js';
import type { GroupsRequest, Sender } from './groups.js';

export interface Claim {
  readonly seq: number;
  readonly claim: string;
  readonly sagaType: string;
  readonly sagaId?: string;
}

export interface ClaimedCommand extends Claim, Envelope, CommandPlace, Suspicion, Interruptions {
  readonly sagaId: string;
  readonly attempts: number;
  /** Before this claim. */
  readonly hadBegun: boolean;
  /** Even if that cost no attempt. */
  readonly hasFailed: boolean;
  /** The time since its first `RetryAfterError`. */
  readonly postponedFor: number | null;
  /** It was claimed while its group's breaker was open. */
  readonly isProbe?: boolean;
}

/** What the next claim will find if this one runs out. */
export interface RunRecord {
  readonly unfinishedRuns: number;
  /** It is running isolated. */
  readonly running: boolean;
}

/** One group's part in a claim. */
export interface Share {
  readonly group: string;
  /** How many of its commands the worker has already. */
  readonly held: number;
  readonly limit: number;
  /** In place of the request's. */
  readonly noRetries?: boolean;
}

export interface ClaimRequest extends GroupsRequest {
  readonly claim: string;
  readonly limit: number;
  /** By command type. */
  readonly shares?: Readonly<Record<string, Share>>;
  /** Passes over commands that have failed before. */
  readonly noRetries?: boolean;
  /** A claim lasts for `leaseTimeout` unless it is renewed. */
  readonly sagas: readonly (Sender & { readonly generation: number; readonly leaseTimeout: number })[];
  readonly renew: readonly Claim[];
}

export interface GroupClaimRequest extends Omit<ClaimRequest, 'shares'> {
  readonly group: string;
  /** The group's command types. */
  readonly only: readonly string[];
  /** The one at which `limit` was decided. */
  readonly revision: number;
  /** Takes the command that was least recently tried. */
  readonly isProbe: boolean;
  readonly spacing?: Spacing | undefined;
}

/** The groups that are restricted or have had failures, if there are any. */
export interface WithGroups {
  readonly groups?: GroupsRead | null;
}

export interface Claimed extends WithGroups {
  readonly commands: readonly ClaimedCommand[];
  /** Another call may find more. */
  readonly more: boolean;
}

/** What is left out stays as it is. */
export type RunCounts = Partial<Interruptions & Omit<Suspicion, 'died'>>;

interface Failed extends RunCounts {
  readonly attempts: number;
  readonly error: string;
  /** By a `NonRetryableError`. */
  readonly refused?: boolean;
}

export type Settlement =
  | { readonly outcome: 'done'; readonly events: readonly NewEvent[] }
  | ({ readonly outcome: 'retry'; readonly delay: number; readonly isPostponed?: boolean } & Failed)
  | ({ readonly outcome: 'compensate'; readonly partition: number } & Failed)
  | ({ readonly outcome: 'dead-letter' } & Failed)
  | ({ readonly outcome: 'interrupted'; readonly delay: number; readonly error: string } & RunCounts)
  | ({ readonly outcome: 'release'; readonly delay: number; readonly begun?: boolean } & RunCounts);

/** A command whose handler has returned without touching the database. */
export interface Success extends Claim {
  readonly generation: number;
  readonly events: readonly NewEvent[];
}

export interface OutboxOperations {
  /** Claims due commands that are first in their lane and whose group is not restricted, the groups that hold the fewest first. */
  claimCommands(request: ClaimRequest): Promise<Claimed>;
  /** The same for one restricted group. It claims nothing if the group has left `revision`, and never waits for its row. */
  claimInGroup(request: GroupClaimRequest): Promise<Claimed>;
  /** Notes that the handler is about to run, or no longer does. Throws `StaleError` if the claim is lost. */
  recordCommandAttempt(claim: Claim, record: RunRecord): Promise<void>;
  /**
   * Throws `StaleError` if the claim is lost or the generation is superseded.
   * `isLast` says that its transaction's commit comes next, and so may be sent with it.
   */
  settleCommand(claim: Claim, generation: number, settlement: Settlement, isLast?: boolean): Promise<void>;
  /** Gives the `seq` of each that it settled. It passes over a stale or locked one, and soon gives up on any other lock. */
  settleTogether(successes: readonly Success[]): Promise<number[]>;
}
