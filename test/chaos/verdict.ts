// What the parts of the checker share.

export type Rule =
  | 'exactly-once'
  | 'true-reason'
  | 'order'
  | 'lost-update'
  | 'command-once'
  | 'command-order'
  | 'lane-order'
  | 'compensation'
  | 'undo-order'
  | 'max-in-flight'
  | 'rate'
  | 'group-pause'
  | 'retry-after'
  | 'breaker'
  | 'deadline-once'
  | 'deadline-early'
  | 'deadline-overtakes'
  | 'occurrence-once'
  | 'attempts'
  | 'blame'
  | 'pause'
  | 'retention'
  | 'reading'
  | 'takeover'
  | 'progress'
  | 'growth'
  | 'error';

export interface Violation {
  readonly rule: Rule;
  readonly text: string;
}

export interface Verdict {
  readonly violations: Violation[];
  /** How much of each kind there was to judge. */
  readonly counts: Record<string, number>;
}

/** Times are rounded to milliseconds on their way. */
export const ROUNDING = 2;

export function count({ counts }: Verdict, name: string): void {
  counts[name] = (counts[name] ?? 0) + 1;
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
