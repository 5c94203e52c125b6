import type { Envelope, NewEvent } from '../../definition/envelope.js';

export interface Claim {
  readonly seq: number;
  readonly claim: string;
  readonly sagaType: string;
}

export interface ClaimedCommand extends Claim, Envelope {
  readonly sagaId: string;
  readonly attempts: number;
  /** A claim on it once ran out. */
  readonly suspect: boolean;
  /** It was recorded as running when its last claim ran out. */
  readonly died: boolean;
}

export interface ClaimRequest {
  readonly claim: string;
  readonly limit: number;
  /** A claim lasts for `leaseTimeout` unless it is renewed. */
  readonly sagas: readonly { readonly sagaType: string; readonly generation: number; readonly leaseTimeout: number }[];
  readonly renew: readonly Claim[];
}

export interface Claimed {
  readonly commands: readonly ClaimedCommand[];
  /** Another call may find more. */
  readonly more: boolean;
}

interface Failed {
  readonly attempts: number;
  readonly error: string;
}

export type Settlement =
  | { readonly outcome: 'done'; readonly events: readonly NewEvent[] }
  | ({ readonly outcome: 'retry'; readonly delay: number } & Failed)
  | ({ readonly outcome: 'compensate'; readonly partition: number } & Failed)
  | ({ readonly outcome: 'dead-letter' } & Failed)
  | { readonly outcome: 'release'; readonly delay: number };

export interface OutboxOperations {
  /** Claims due commands that are first for their instance. */
  claimCommands(request: ClaimRequest): Promise<Claimed>;
  /** Notes that the handler is about to run. Throws `StaleError` if the claim is lost. */
  recordCommandAttempt(claim: Claim): Promise<void>;
  /** Throws `StaleError` if the claim is lost or the generation is superseded. */
  settleCommand(claim: Claim, generation: number, settlement: Settlement): Promise<void>;
}
