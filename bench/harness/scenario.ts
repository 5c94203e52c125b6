import type { Dialect } from './dialect.js';
import type { Trial } from './trial.js';

/** What one round of one run measured. */
export interface Sample {
  readonly events: number;
  /** Events per second. */
  readonly rate?: number | undefined;
  /** Per event; counted only through the proxy. */
  readonly roundTrips?: number | undefined;
  /** The largest worker's peak resident memory. */
  readonly peakMb?: number | undefined;
  readonly latencyMs?: number | undefined;
  readonly publishMs?: number | undefined;
  /** Time with much stored, over time with little. */
  readonly slowdown?: number | undefined;
}

export type Figure = keyof Sample;

/** One system on one workload. Scenarios that list the same run share its samples. */
export interface Run {
  /** `scenario/system`. */
  readonly name: string;
  /** PostgreSQL unless it says otherwise. */
  readonly dialect?: Dialect;
  /** Throws unless the end state is right. */
  measure(trial: Trial): Promise<Sample>;
}

/** A figure of the run `of`; with `over`, divided by the highest such figure among those runs. */
export type Target = {
  readonly claim: string;
  readonly of: Run;
  readonly over?: readonly Run[];
  /** `rate` unless it says otherwise. */
  readonly figure?: Figure;
} & ({ readonly atLeast: number } | { readonly atMost: number });

export interface Scenario {
  readonly name: string;
  readonly about: string;
  readonly runs: readonly Run[];
  readonly targets: readonly Target[];
}
