import type { GroupTerms, Sender } from '../port/groups.js';
import type { ClaimedCommand } from '../port/outbox.js';
import { bySeq, forUpdate, pick } from './given.js';
import { DUE_OF_TYPE } from './groups.js';
import type { Sql } from './sql.js';
import { toTime } from './values.js';

export interface DueCommand {
  readonly seq: number;
  readonly sagaType: string;
  readonly sagaId: string;
  readonly lane: string | null;
  readonly type: string;
  readonly dueAt: number;
  readonly wokenUntil: number | null;
  readonly wakes: number;
}

const DUE = 'from {{outbox}} force index (by_due) where saga_type = $sagaType and due_at <= utc_timestamp(3)';

/** Whether the given group is paused, postponed or behind its breaker. */
const IS_HELD = `exists (select 1 from {{command_groups}} c where c.name = g.name
  and (c.paused or c.postponed_until > utc_timestamp(3) or (g.hasBreaker and c.opened_at is not null)))`;

/** A column of the first command in the lane of the row `alias`: the only one there that may start. */
export function firstInLane(column: string, alias: string): string {
  const inLane = `f.saga_type = ${alias}.saga_type and f.saga_id = ${alias}.saga_id and f.lane <=> ${alias}.lane`;
  return `(select f.${column} from {{outbox}} f force index (by_lane) where ${inLane} order by f.saga_type, f.saga_id, f.lane, f.seq limit 1)`;
}

export interface TypeDue {
  readonly sagaType: string;
  readonly type: string;
}

/** The types of the stored commands of each saga type that has one due and, if it names one, is at its generation. It takes no lock. */
export async function findTypes(
  sql: Sql,
  sagas: readonly (Sender & { readonly generation?: number })[],
): Promise<TypeDue[]> {
  const current = await sql.union<{ sagaType: string }>(
    `select saga_type as sagaType from {{consumers}}
     where saga_type = $sagaType and generation = coalesce($generation, generation) and (select 1 ${DUE} limit 1)`,
    sagas,
  );
  const found = new Map<string, TypeDue>();
  const asked = new Set<string>();
  const keyOf = ({ sagaType, type }: TypeDue): string => `${sagaType} ${type}`;
  // Each select is one step in the index, to the next stored type. The server's own plan for `distinct` may read every row.
  // Stepping on from all declared types at once finds them in one statement.
  let after = sagas
    .filter((saga) => current.some(({ sagaType }) => sagaType === saga.sagaType))
    .flatMap(({ sagaType, types = [] }) => ['', ...types].map((type) => ({ sagaType, type })));
  while (after.length > 0) {
    for (const each of after) asked.add(keyOf(each));
    const next = await sql.union<TypeDue>(
      `select saga_type as sagaType, type from {{outbox}} force index (by_type)
       where saga_type = $sagaType and type > $type order by type limit 1`,
      after,
    );
    for (const each of next) found.set(keyOf(each), each);
    after = [...found.values()].filter((each) => !asked.has(keyOf(each)));
  }
  return [...found.values()];
}

/**
 * Locks up to `limit` due commands of each type, and gives those that are first in their lane, oldest first. A commit marks a lane's
 * first command due without looking for earlier ones, so that it never waits for a handler; one that has an earlier command loses its due time here.
 * `unrestricted` are groups that were found so some statements ago. Their commands are left if that has changed.
 */
export async function lockDue(
  sql: Sql,
  types: readonly (TypeDue & { readonly limit: number; readonly noRetries?: boolean })[],
  unrestricted: readonly GroupTerms[] = [],
): Promise<{ now: number; first: DueCommand[]; asleep: number }> {
  const due = await sql.union<DueCommand>(
    `select seq, saga_type as sagaType, saga_id as sagaId, lane, type, due_at as dueAt, woken_until as wokenUntil, wakes
     ${DUE_OF_TYPE} and (attempts = 0 or $noRetries is not true) order by due_at limit $limit for update skip locked`,
    types,
  );
  const places = await sql.rows<{ now: number; seq: number; oldest: number; isHeld: boolean }>(
    `select utc_timestamp(3) as now, o.seq, ${firstInLane('seq', 'o')} as oldest, ${IS_HELD} as 'isHeld:flag'
     from ${bySeq('{{outbox}}', 'o', { name: 'id', hasBreaker: 'flag' })}`,
    {
      given: due.map(({ seq, type }) => {
        const { name, hasBreaker } = unrestricted.find((group) => group.types.includes(type)) ?? {};
        return name === undefined ? { seq } : { seq, name, hasBreaker: Number(hasBreaker) };
      }),
    },
  );
  const behind = places.filter(({ seq, oldest }) => seq !== oldest);

  // The lock makes the earlier command's removal wait for this change, and so see it and wake what is next.
  const locked = await sql.rows<{ seq: number }>(
    `select o.seq from ${bySeq('{{outbox}}', 'o')} ${forUpdate('o')} skip locked`,
    {
      given: behind.map(({ oldest }) => ({ seq: oldest })),
    },
  );
  const sleepers = behind.filter(({ oldest }) => locked.some(({ seq }) => seq === oldest));
  const asleep = await sql.write(`update ${bySeq('{{outbox}}', 'o')} set o.due_at = null`, {
    given: pick(sleepers, 'seq'),
  });

  const left = [...behind, ...places.filter(({ isHeld }) => isHeld)];
  const first = due.filter(({ seq }) => !left.some((row) => row.seq === seq));
  return { now: places[0]?.now ?? 0, first: first.sort((a, b) => a.dueAt - b.dueAt || a.seq - b.seq), asleep };
}

/** Claims locked commands, each until its own time. */
export async function claimLocked(
  sql: Sql,
  claim: string,
  commands: readonly { readonly seq: number; readonly until: number }[],
): Promise<ClaimedCommand[]> {
  const claimed = await sql.rows<ClaimedCommand>(
    `select o.seq, $claim as claim, o.id, o.saga_type as sagaType, o.saga_id as sagaId, o.type, o.data, o.metadata, o.attempts,
       o.suspect or o.claim is not null as 'suspect:flag', o.running as 'died:flag', o.unfinished_runs as unfinishedRuns,
       o.interruptions, o.lone_interruptions as loneInterruptions,
       o.lane, o.detached as 'detached:flag', o.undo_key as undoKey, o.undoes,
       o.begun or o.suspect or o.claim is not null or o.attempts > 0 as 'hadBegun:flag', o.has_failed or o.attempts > 0 as 'hasFailed:flag',
       timestampdiff(microsecond, o.postponed_at, utc_timestamp(3)) div 1000 as postponedFor
     from ${bySeq('{{outbox}}', 'o')}`,
    { claim, given: pick(commands, 'seq') },
  );
  const suspects = new Set(claimed.filter(({ suspect }) => suspect).map(({ seq }) => seq));
  await sql.write(
    `update ${bySeq('{{outbox}}', 'o', { until: 'time', suspect: 'flag' })}
     set o.claim = $claim, o.suspect = g.suspect, o.begun = true, o.due_at = g.until, o.woken_until = null`,
    { claim, given: commands.map(({ seq, until }) => ({ seq, until: toTime(until), suspect: suspects.has(seq) })) },
  );
  return claimed;
}

/** Call it after removing a command, as a statement of its own, so that it sees a command that lost its due time behind that one. */
export async function advanceLane(
  sql: Sql,
  sagaType: string,
  sagaId: string | null,
  lane: string | null = null,
): Promise<void> {
  for (;;) {
    const next = await sql.first<{ seq: number; dueAt: number | null }>(
      `select seq, due_at as dueAt from {{outbox}} force index (by_lane)
       where saga_type = $sagaType and saga_id = $sagaId and lane <=> $lane order by seq limit 1`,
      { sagaType, sagaId, lane },
    );
    if (!next) return;
    const wake = `update {{outbox}} set due_at = utc_timestamp(3) where seq = $seq and due_at is null and status = 'pending'`;
    if (next.dueAt === null && (await sql.write(wake, next)) > 0) return;
    // Someone may be removing that one too. Each would then see the other's command, and leave the third waiting for good.
    if (await sql.first('select 1 from {{outbox}} where seq = $seq lock in share mode', next)) return;
  }
}
