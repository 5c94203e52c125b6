import type { Envelope } from '../../definition/envelope.js';
import { type CommandPlace, commandFailureMessage } from '../../delivery/messages.js';
import { StaleError } from '../errors.js';
import type { Claim, RunRecord, Settlement, Success } from '../port/outbox.js';
import { settlementArgs } from '../settlement-args.js';
import { bySeq, forUpdate, given, pick } from './given.js';
import { advanceLane, firstInLane } from './outbox.js';
import type { Sql } from './sql.js';
import { storeEvents } from './store-events.js';
import { toTime } from './values.js';
import { queueMessage } from './write-undelivered.js';

const CLAIMED = 'where seq = $seq and claim = $claim';

async function writeClaimed(sql: Sql, change: string, args: Claim): Promise<void> {
  if ((await sql.write(`${change} ${CLAIMED}`, args)) === 0)
    throw new StaleError('The command has been claimed again, or removed.');
}

export function recordCommandAttempt(sql: Sql, claim: Claim, record: RunRecord): Promise<void> {
  const change = 'update {{outbox}} set running = $running, unfinished_runs = $unfinishedRuns';
  return writeClaimed(sql, change, { ...claim, ...record });
}

/** Ends a claim. It throws if the claim or the generation is no longer current, so that the handler's writes roll back. */
export async function settleCommand(sql: Sql, claim: Claim, generation: number, settlement: Settlement): Promise<void> {
  const { seq, sagaType } = claim;
  const { outcome } = settlement;
  const { current, sagaId, now, ...command } = await sql.one<
    Envelope & CommandPlace & { current: number; sagaId: string; lane: string | null; now: number }
  >(
    `select (select generation from {{consumers}} where saga_type = $sagaType) as 'current', utc_timestamp(3) as now,
       saga_id as sagaId, lane ${outcome === 'compensate' ? `, id, type, data, metadata, detached as 'detached:flag', undo_key as undoKey, undoes` : ''}
     from (select 1) always left join {{outbox}} on seq = $seq`,
    claim,
  );
  if (outcome !== 'release' && current !== generation) throw new StaleError('A newer generation has taken over.');

  if (outcome !== 'done' && outcome !== 'compensate') {
    const next = outcome === 'dead-letter' ? `status = 'dead-lettered', due_at = null` : 'due_at = $dueAt';
    const args = {
      ...settlementArgs(claim, generation, settlement),
      dueAt: toTime(now + ('delay' in settlement ? settlement.delay : 0)),
    };
    const change = `update {{outbox}} set claim = null, running = false, attempts = coalesce($attempts, attempts), error = coalesce($error, error),
      cause = coalesce($cause, cause),
      suspect = coalesce($suspect, suspect), unfinished_runs = coalesce($unfinishedRuns, unfinished_runs),
      interruptions = coalesce($interruptions, interruptions), lone_interruptions = coalesce($loneInterruptions, lone_interruptions),
      interrupted_since = case $outcome when 'interrupted' then coalesce(interrupted_since, utc_timestamp(3)) when 'release' then interrupted_since end,
      begun = coalesce($begun, begun), tried_at = if($outcome = 'retry', utc_timestamp(3), tried_at),
      has_failed = $outcome <> 'dead-letter' and (has_failed or $outcome = 'retry' and $isPostponed is not true),
      postponed_at = case when $outcome = 'dead-letter' then null when $isPostponed then coalesce(postponed_at, utc_timestamp(3)) else postponed_at end,
      ${next}`;
    return writeClaimed(sql, change, args);
  }

  if (outcome === 'done') await storeEvents(sql, settlement.events);
  await writeClaimed(sql, 'delete from {{outbox}}', claim);
  await advanceLane(sql, sagaType, sagaId, command.lane);
  if (outcome === 'done') return;
  const message = commandFailureMessage({ ...command, seq }, settlement, now);
  await queueMessage(sql, sagaType, { sagaId }, settlement.partition, message);
}

export async function settleTogether(sql: Sql, successes: readonly Success[]): Promise<number[]> {
  // The shortest wait that the server takes. The end of the transaction puts the usual one back.
  await sql.write('set innodb_lock_wait_timeout = 1');
  const held = await sql.rows<{ seq: number; sagaType: string; sagaId: string; lane: string | null }>(
    `select o.seq, o.saga_type as sagaType, o.saga_id as sagaId, o.lane
     from ${bySeq('{{outbox}}', 'o', { claim: 'id', generation: 'number' })}
     where o.claim = g.claim and (select generation from {{consumers}} where saga_type = o.saga_type) = g.generation
     ${forUpdate('o')} skip locked`,
    { given: pick(successes, 'seq', 'claim', 'generation') },
  );
  const settled = new Set(held.map(({ seq }) => seq));
  await storeEvents(
    sql,
    successes.flatMap(({ seq, events }) => (settled.has(seq) ? events : [])),
  );
  await sql.write(`delete o from ${bySeq('{{outbox}}', 'o')}`, { given: pick(held, 'seq') });
  const lanes = await sql.rows<{ sagaType: string; sagaId: string; lane: string | null }>(
    `select g.saga_type as sagaType, g.saga_id as sagaId, g.lane
     from ${given({ saga_type: 'id', saga_id: 'id', lane: 'id' })} where ${firstInLane('seq', 'g')} is not null`,
    {
      given: held.map(({ sagaType, sagaId, lane }) => ({
        saga_type: sagaType,
        saga_id: sagaId,
        ...(lane !== null && { lane }),
      })),
    },
  );
  for (const { sagaType, sagaId, lane } of lanes) await advanceLane(sql, sagaType, sagaId, lane);
  return [...settled];
}
