import type { Instance } from '../../delivery/model.js';
import type { Loaded, LoadRequest } from '../port/consumers.js';
import { byDeadline, byInstance, pick } from './given.js';
import { loadQueues, planQueues } from './load-queues.js';
import type { Sql } from './sql.js';
import { withinBytes } from './values.js';

interface Row extends Omit<Instance, 'state'> {
  readonly sagaId: string;
  readonly bytes: number;
  /** Null for one that is longer than was asked for. */
  readonly state: string | null;
}

async function readInstances(
  sql: Sql,
  { sagaType, withInstances }: LoadRequest,
  ids: readonly { readonly sagaId: string | null }[],
  maxLength: number,
): Promise<Map<string | null, Row>> {
  const rows = await sql.rows<Row>(
    `select i.saga_id as sagaId, length(i.state) as bytes, if(length(i.state) <= $maxLength, i.state, null) as state,
       i.upgrade_count as upgradeCount, i.ended_at is not null as 'ended:flag', i.version
     from ${byInstance('{{$table}}', 'i', 'primary')}`,
    {
      table: sql.tables.instances.get(sagaType),
      sagaType,
      maxLength,
      given: withInstances ? ids.flatMap(({ sagaId }) => (sagaId === null ? [] : { sagaId })) : [],
    },
  );
  return new Map(rows.map((row) => [row.sagaId, row]));
}

/** The instance and the queue of each subject, in order, as far as `maxBytes` allows. Call it in a snapshot. */
export async function loadSubjects(sql: Sql, request: LoadRequest): Promise<Loaded> {
  const { sagaType, subjects, maxBytes } = request;
  const hasQueues = await sql.first(
    'select 1 from {{undelivered}} force index (by_type) where saga_type = $sagaType limit 1',
    {
      sagaType,
    },
  );
  const places = hasQueues ? await planQueues(sql, sagaType, subjects, maxBytes) : [];
  // States of their share of the page or less come at once; the rest only if they turn out to fit.
  const small = await readInstances(sql, request, subjects, Math.floor(maxBytes / Math.max(1, subjects.length)));
  const sized = subjects.map(({ sagaId }, index) => {
    const queue = places[index] ?? [];
    return { sagaId, queue, bytes: queue.reduce((sum, { bytes }) => sum + bytes, small.get(sagaId)?.bytes ?? 0) };
  });
  const fitting = withinBytes(sized, maxBytes);
  const lacking = fitting.filter(({ sagaId }) => small.get(sagaId)?.state === null);
  const large = await readInstances(sql, request, lacking, Number.MAX_SAFE_INTEGER);
  const queues = await loadQueues(
    sql,
    fitting.map(({ queue }) => queue),
  );

  const deadlines = await sql.rows<{ id: string }>(
    `select d.id from ${byDeadline({ id: 'id' })} where d.id = g.id and d.check_at is not null`,
    { sagaType, given: pick(request.deadlines, 'sagaId', 'type', 'key', 'id') },
  );
  return {
    subjects: fitting.map(({ sagaId }, index) => {
      const row = large.get(sagaId) ?? small.get(sagaId);
      const instance = row && {
        state: row.state as string,
        upgradeCount: row.upgradeCount,
        ended: row.ended,
        version: row.version,
      };
      return { instance: instance ?? null, undelivered: queues[index] ?? [] };
    }),
    deadlines: deadlines.map(({ id }) => id),
  };
}
