import type { InstanceChanges } from './model.js';

/** What a page adds to its saga type's running totals. */
export interface Tally {
  active: number;
  ended: number;
  applied: number;
  failed: number;
}

export function tally(changes: readonly InstanceChanges[]): Tally {
  const sum: Tally = { active: 0, ended: 0, applied: 0, failed: 0 };
  for (const { before, saved, steps, failures } of changes) {
    if (saved) sum[saved.ended ? 'ended' : 'active']++;
    if (saved && before) sum[before.ended ? 'ended' : 'active']--;
    for (const { skipped } of steps) if (!skipped) sum.applied++;
    sum.failed += failures.length;
  }
  return sum;
}
