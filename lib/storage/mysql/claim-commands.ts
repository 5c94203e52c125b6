import { inTurns } from '../../delivery/slots.js';
import type { GroupTerms } from '../port/groups.js';
import type { Claimed, ClaimRequest, Share } from '../port/outbox.js';
import type { LaneClaimed, LaneClaimRequest } from '../port/serverless.js';
import { bySeq, forUpdate, pick } from './given.js';
import { readRestrictions } from './groups.js';
import { claimLocked, findTypes, lockDue, type TypeDue } from './outbox.js';
import type { Sql } from './sql.js';

/** How many more of a type are locked, since some will be behind an earlier command. Other workers pass over those meanwhile. */
const SPARE = 8;
/** A claim with more than this share of its lease left is not written: that saves writes, and leaves less time to spare. */
const RENEW_BELOW = 0.75;
export const NONE: Claimed = { commands: [], more: false };

const CLAIMS = bySeq('{{outbox}}', 'o', { claim: 'id', lease: 'number' });
const AGEING = `select o.seq, g.claim, g.lease from ${CLAIMS}
  where o.claim = g.claim and o.due_at < utc_timestamp(3) + interval g.lease * ${RENEW_BELOW * 1000} microsecond`;

function shareOf({ shares = {}, limit, noRetries }: ClaimRequest, type: string): Share {
  const share = Object.hasOwn(shares, type) ? shares[type] : undefined;
  return { group: '', held: 0, noRetries, ...share, limit: Math.min(limit, share?.limit ?? limit) };
}

function leaseOf({ sagas }: ClaimRequest, sagaType: string): number {
  return Math.ceil(sagas.find((saga) => saga.sagaType === sagaType)?.leaseTimeout as number);
}

/** Inside a transaction, claims due commands of these types that are first in their lane. See `lockDue` for `unrestricted`. */
export async function claimOfTypes(
  tx: Sql,
  request: ClaimRequest,
  types: readonly TypeDue[],
  unrestricted?: readonly GroupTerms[],
): Promise<Claimed> {
  const { claim, limit, renew } = request;
  const wanted = types.map((each) => {
    const share = shareOf(request, each.type);
    return { ...each, limit: share.limit + SPARE, noRetries: share.noRetries };
  });
  const { now, first, asleep } = await lockDue(tx, wanted, unrestricted);
  const free = first.filter(({ seq }) => !renew.some((held) => held.seq === seq));
  const chosen = inTurns(free, ({ type }) => shareOf(request, type))
    .slice(0, limit)
    .map(({ seq, sagaType }) => ({ seq, until: now + leaseOf(request, sagaType) }));
  return { commands: await claimLocked(tx, claim, chosen), more: asleep > 0 };
}

/** With nothing to claim or renew, no transaction is opened. */
export async function claimCommands(sql: Sql, request: ClaimRequest): Promise<Claimed> {
  const { limit, sagas, renew } = request;
  const ageing = await sql.rows<object>(AGEING, {
    given: renew.map(({ seq, claim, sagaType }) => ({ seq, claim, lease: leaseOf(request, sagaType) })),
  });
  const { reply, restricted } = await readRestrictions(sql, request);
  const types = (limit > 0 ? await findTypes(sql, sagas) : []).filter(
    ({ type }) => !restricted.includes(type) && shareOf(request, type).limit > 0,
  );
  if (ageing.length + types.length === 0) return { ...NONE, ...reply };

  return sql.atomically(async (tx) => {
    // First, so that a worker never takes over its own claims. A locked row is being settled.
    const free = await tx.rows<object>(`${AGEING} ${forUpdate('o')} skip locked`, { given: ageing });
    await tx.write(`update ${CLAIMS} set o.due_at = utc_timestamp(3) + interval g.lease * 1000 microsecond`, {
      given: free,
    });
    // A renewed claim may have run out, and so not have been counted as running.
    const counted = free.length > 0 && restricted.length > 0 ? (await readRestrictions(tx, request)).reply : reply;
    return { ...(await claimOfTypes(tx, request, types, request.groups)), ...counted };
  });
}

/** Claims the first command of each lane, if it is due or has been woken. One of a restricted group is left due. */
export async function claimNextCommands(sql: Sql, request: LaneClaimRequest): Promise<LaneClaimed[]> {
  const found = await sql.union<{ place: number; seq: number; type: string }>(
    `select cast($place as signed) as place, seq, type from {{outbox}} force index (by_lane)
     where saga_type = $sagaType and saga_id = $sagaId and lane <=> $lane
       and (select generation from {{consumers}} where saga_type = $sagaType) = $generation order by seq limit 2`,
    request.lanes.map((lane, place) => ({ ...lane, place })),
  );
  found.sort((a, b) => a.seq - b.seq);
  const heads = request.lanes.flatMap(({ leaseTimeout }, place) => {
    const [head, next] = found.filter((row) => row.place === place);
    return head ? { ...head, leaseTimeout, nextType: next?.type } : [];
  });
  const locked = await sql.rows<{ seq: number; now: number }>(
    `select o.seq, utc_timestamp(3) as now from ${bySeq('{{outbox}}', 'o')}
     where o.due_at <= utc_timestamp(3) or o.due_at = o.woken_until ${forUpdate('o')} skip locked`,
    { given: pick(heads, 'seq') },
  );
  // A lane that is named twice is claimed for the first.
  const due = heads.flatMap((head) => {
    const row = heads.find(({ seq }) => seq === head.seq) === head && locked.find(({ seq }) => seq === head.seq);
    return row ? { ...head, until: row.now + head.leaseTimeout } : [];
  });

  // After the lock, so that a pause which came meanwhile is seen.
  const { reply, restricted } = await readRestrictions(sql, { sagas: [], ...request });
  const left = due.filter(({ type }) => restricted.includes(type));
  await sql.write(
    `update ${bySeq('{{outbox}}', 'o')} set o.due_at = least(o.due_at, utc_timestamp(3)), o.woken_until = null`,
    { given: pick(left, 'seq') },
  );
  const claimed = await claimLocked(
    sql,
    request.claim,
    due.filter((head) => !left.includes(head)),
  );
  return request.lanes.map((_, place) => {
    const head = due.find((each) => each.place === place);
    const command = claimed.find(({ seq }) => seq === head?.seq);
    if (!command) return { ...NONE, ...reply, nextType: head?.type };
    return { commands: [command], more: head?.nextType !== undefined, nextType: head?.nextType, ...reply };
  });
}
