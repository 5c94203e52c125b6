import { startsAt } from '../../delivery/groups.js';
import type { Claimed, GroupClaimRequest } from '../port/outbox.js';
import { claimOfTypes, NONE } from './claim-commands.js';
import { DUE_OF_TYPE, ensureGroup, readRestrictions } from './groups.js';
import { findTypes, firstInLane, type TypeDue } from './outbox.js';
import type { Sql } from './sql.js';
import { toTime } from './values.js';

/** Moves the least recently tried command to the front. Looking at 1000 of each type bounds the cost. */
async function chooseProbe(tx: Sql, types: readonly TypeDue[]): Promise<void> {
  const due = await tx.union<{ seq: number; dueAt: number; triedAt: number | null; isFirst: number }>(
    `select seq, due_at as dueAt, tried_at as triedAt, seq = ${firstInLane('seq', 'o')} as isFirst
     from (select seq, saga_type, saga_id, lane, due_at, tried_at ${DUE_OF_TYPE} order by due_at limit 1000) o`,
    types,
  );
  due.sort((a, b) => a.dueAt - b.dueAt || a.seq - b.seq);
  const [probe] = due.filter(({ isFirst }) => isFirst).sort((a, b) => (a.triedAt ?? 0) - (b.triedAt ?? 0));
  const lock = 'select 1 from {{outbox}} where seq = $seq and due_at <= utc_timestamp(3) for update skip locked';
  if (!probe || !(await tx.first(lock, probe))) return;
  const dueAt = toTime((due[0]?.dueAt as number) - 1);
  await tx.write('update {{outbox}} set due_at = $dueAt where seq = $seq', { seq: probe.seq, dueAt });
}

async function claimUnlessChanged(tx: Sql, request: GroupClaimRequest, types: readonly TypeDue[]): Promise<Claimed> {
  const { group, revision, spacing } = request;
  const locked = await tx.first<{ now: number; lastStart: number | null }>(
    'select utc_timestamp(3) as now, last_start as lastStart from {{command_groups}} where name = $group and revision = $revision for update skip locked',
    { group, revision },
  );
  if (!locked) return NONE;
  const limit = Math.min(request.limit, spacing ? startsAt(spacing, locked.lastStart, locked.now) : Infinity);
  if (request.isProbe) await chooseProbe(tx, types);
  const claimed = await claimOfTypes(tx, { ...request, limit }, types);
  const starts = claimed.commands.length;
  if (starts === 0) return claimed;
  await tx.write(
    `update {{command_groups}} set revision = revision + 1,
       last_start = coalesce(greatest(coalesce(last_start, 0), $earliest) + $used, last_start) where name = $group`,
    { group, earliest: spacing && locked.now - spacing.reach, used: spacing && starts * spacing.interval },
  );
  return claimed;
}

/** Claims as many of a restricted group's commands as the worker found room for, unless the group has changed since it looked. */
export async function claimInGroup(sql: Sql, request: GroupClaimRequest): Promise<Claimed> {
  if (request.revision === 0) await ensureGroup(sql, request.group);
  const types = (await findTypes(sql, request.sagas)).filter(({ type }) => request.only.includes(type));
  // The groups are read inside it: an error after the commit would lose the claims.
  return sql.atomically(async (tx) => ({
    ...(await claimUnlessChanged(tx, request, types)),
    ...(await readRestrictions(tx, request)).reply,
  }));
}
