import { compareText } from '../../definition/compare-text.js';
import { groupsOf } from '../../definition/groups.js';
import { readStoredError } from '../../definition/thrown-at.js';
import { isOpen } from '../../delivery/breaker.js';
import { factsOf, type GroupFacts, groupState, isLimited } from '../../delivery/groups.js';
import type { Engine } from '../../runtime/engine/engine.js';
import { groupSettings, groupTerms } from '../../runtime/engine/group-terms.js';
import type { GroupSettings } from '../../settings/settings.js';
import type { Group } from '../schemas.js';
import { iso } from './words.js';

type Counts = Pick<Group, 'pending' | 'running' | 'deadLettered'>;

/** One of the app's groups as it stands at `now`. */
export interface GroupStatus {
  readonly types: readonly string[];
  readonly settings: GroupSettings;
  readonly facts: GroupFacts;
  readonly now: number;
  readonly shown: Omit<Group, keyof Counts>;
}

/** By name. It counts no waiting commands, so health can afford it. */
export async function readGroupStatuses(engine: Engine): Promise<GroupStatus[]> {
  const all = [...groupsOf(engine.app)].sort(([a], [b]) => compareText(a, b));
  if (all.length === 0) return [];
  const read = await engine.storage.readGroups({ sagas: [], groups: groupTerms(engine) });
  const { now } = read;
  return all.map(([group, types]) => {
    const settings = groupSettings(engine, group);
    const facts = factsOf(read, group);
    const { openedAt, probeAt, error, postponedUntil } = facts;
    const shown = {
      group,
      state: groupState(settings, facts, now),
      ...(isOpen(settings, facts) && {
        breaker: { openedAt: iso(openedAt as number), nextProbeAt: iso(probeAt), ...readStoredError(error) },
      }),
      ...(postponedUntil !== null && postponedUntil > now && { postponedUntil: iso(postponedUntil) }),
    };
    return { types, settings, facts, now, shown };
  });
}

export async function withCounts(
  { storage, rules }: Engine,
  statuses: readonly GroupStatus[],
  cap: number,
): Promise<Group[]> {
  const counts = await storage.countCommands(
    [...rules.keys()],
    statuses.flatMap(({ types }) => types),
    cap,
  );
  return statuses.map(({ types, shown: { group, state, ...rest } }) => {
    const own = counts.filter(({ type }) => types.includes(type));
    const sum = (name: keyof Counts): number =>
      Math.min(
        cap,
        own.reduce((total, row) => total + row[name], 0),
      );
    return {
      group,
      state,
      pending: sum('pending'),
      running: sum('running'),
      deadLettered: sum('deadLettered'),
      ...rest,
    };
  });
}

/** The command types whose age tells of trouble: those of groups that make no command wait. Undefined if that is all of them. */
export function unheldTypes(statuses: readonly GroupStatus[]): string[] | undefined {
  const unheld = statuses.filter(({ settings, shown }) => shown.state === 'running' && !isLimited(settings));
  return unheld.length < statuses.length ? unheld.flatMap(({ types }) => types) : undefined;
}
