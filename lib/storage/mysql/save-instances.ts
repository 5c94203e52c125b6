import { randomInt } from 'node:crypto';
import type { InstanceRow } from '../commit-rows.js';
import { byInstance, forUpdate, pick } from './given.js';
import { DUPLICATE_KEY, errorNumber, type Sql } from './sql.js';
import { toTime } from './values.js';

/** A first version is random, so that a stale writer cannot overwrite a reused id. */
const FIRST_VERSIONS = 1e12;

/** Saves instances if all are at their expected versions. Otherwise it gives the ids of those that are not. */
export async function saveInstances(
  sql: Sql,
  { table, sagaType, now }: { readonly table: string; readonly sagaType: string; readonly now: number },
  instances: readonly InstanceRow[],
): Promise<string[]> {
  const locked = await sql.rows<{ sagaId: string; version: number; endedAt: number | null }>(
    `select i.saga_id as sagaId, i.version, i.ended_at as endedAt from ${byInstance('{{$table}}', 'i', 'primary')} ${forUpdate('i')}`,
    { table, sagaType, given: pick(instances, 'sagaId') },
  );
  const found = new Map(locked.map((row) => [row.sagaId, row]));
  const stale = instances.filter(({ sagaId, version }) => found.get(sagaId)?.version !== (version ?? undefined));
  if (stale.length > 0) return stale.map(({ sagaId }) => sagaId);

  const moment = toTime(now);
  const rows = instances.map(({ sagaId, state, upgradeCount, ended, version, steps, restarted }) => ({
    saga_type: sagaType,
    saga_id: sagaId,
    state,
    upgrade_count: upgradeCount,
    version: (version ?? randomInt(FIRST_VERSIONS)) + steps,
    updated_at: moment,
    ended_at: ended ? toTime((restarted ? null : found.get(sagaId)?.endedAt) ?? now) : null,
  }));
  const created = rows.filter((row) => !found.has(row.saga_id));
  try {
    await sql.insert('{{$table}}', created, [], table);
  } catch (error) {
    // A row that was not there could not be locked, and another writer has created one of these since.
    if (errorNumber(error) === DUPLICATE_KEY) return created.map((row) => row.saga_id);
    throw error;
  }
  const changed = rows.filter((row) => found.has(row.saga_id));
  await sql.insert('{{$table}}', changed, ['state', 'upgrade_count', 'version', 'updated_at', 'ended_at'], table);
  return [];
}
