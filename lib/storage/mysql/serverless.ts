import { inTurns } from '../../delivery/slots.js';
import type { ServerlessOperations, Wake, WakeRequest, Woken, WokenLane } from '../port/serverless.js';
import { claimNextCommands } from './claim-commands.js';
import { bySeq, forUpdate } from './given.js';
import { readRestrictions } from './groups.js';
import { findTypes, lockDue } from './outbox.js';
import { holdSlot, passSlot } from './slots.js';
import { atomic, type Implementation, type Sql } from './sql.js';
import { toTime } from './values.js';

/** Of the wait for an unanswered wake. More spares a slow queue, and repeats a lost wake later. */
const MAX_DOUBLINGS = 5;

/** Each woken command falls due again if nobody claims it, later each time, so that a lost message loses nothing. */
async function wakeCommands(sql: Sql, request: WakeRequest): Promise<Woken> {
  const { sagas, limit } = request;
  const { reply, restricted } = await readRestrictions(sql, request);
  const types = (await findTypes(sql, sagas)).filter(({ type }) => !restricted.includes(type));
  if (types.length === 0) return { wakes: [], more: false, ...reply };
  const timeouts = new Map(sagas.map(({ sagaType, timeout }) => [sagaType, Math.ceil(timeout)]));
  return sql.atomically(async (tx) => {
    const { now, first, asleep } = await lockDue(
      tx,
      types.map((each) => ({ ...each, limit })),
    );
    // The types take turns, so that one's backlog does not keep another's commands waiting.
    const chosen = inTurns(first, ({ type }) => ({ group: type, held: 0, limit })).slice(0, limit * sagas.length);
    const woken = chosen.map(({ dueAt, wokenUntil, wakes, ...command }) => {
      const unanswered = wokenUntil === dueAt ? wakes : 0;
      const until = now + (timeouts.get(command.sagaType) as number) * 2 ** Math.min(unanswered, MAX_DOUBLINGS);
      return { ...command, until, unanswered };
    });
    await tx.write(
      `update ${bySeq('{{outbox}}', 'o', { until: 'time', wakes: 'number' })} set o.due_at = g.until, o.woken_until = g.until, o.wakes = g.wakes`,
      { given: woken.map(({ seq, until, unanswered }) => ({ seq, until: toTime(until), wakes: unanswered + 1 })) },
    );
    const wakes = woken.map(({ unanswered, ...wake }) => wake);
    return { wakes: wakes.sort((a, b) => a.seq - b.seq), more: wakes.length + asleep >= limit, ...reply };
  });
}

async function findWoken(
  sql: Sql,
  sagaTypes: readonly string[],
  types: readonly string[],
  limit: number,
): Promise<WokenLane[]> {
  // Looking at 1000 of each type bounds the cost.
  return sql.union(
    `select saga_type as sagaType, saga_id as sagaId, lane, type from (
       select saga_type, saga_id, lane, type, due_at, woken_until from {{outbox}} force index (by_type)
       where saga_type = $sagaType and type = $type and due_at > utc_timestamp(3) order by due_at limit 1000) o
     where due_at = woken_until limit $limit`,
    sagaTypes.flatMap((sagaType) => types.map((type) => ({ sagaType, type, limit }))),
  );
}

async function cancelWakes(sql: Sql, wakes: readonly Wake[]): Promise<void> {
  const given = await sql.rows<object>(
    `select o.seq from ${bySeq('{{outbox}}', 'o', { until: 'time' })}
     where o.due_at = o.woken_until and o.woken_until = cast(g.until as datetime(3)) ${forUpdate('o')} skip locked`,
    { given: wakes.map(({ seq, until }) => ({ seq, until: toTime(until) })) },
  );
  await sql.write(`update ${bySeq('{{outbox}}', 'o')} set o.due_at = utc_timestamp(3)`, { given });
}

async function readKeptSettings(sql: Sql, source: string): Promise<string | null> {
  return (
    (await sql.first<{ body: string }>('select body from {{kept_settings}} where source = $source', { source }))
      ?.body ?? null
  );
}

export const serverlessOperations: Implementation<ServerlessOperations> = {
  holdSlot: atomic(holdSlot),
  passSlot: atomic(async (sql, worker) => void (await passSlot(sql, worker))),
  wakeCommands,
  findWoken,
  cancelWakes: atomic(cancelWakes),
  claimNextCommands: atomic(claimNextCommands),
  keepSettings: (sql, source, body) => sql.insert('{{kept_settings}}', [{ source, body }], ['body']),
  readKeptSettings,
};
