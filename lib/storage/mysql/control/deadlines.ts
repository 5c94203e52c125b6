import type { ControlReads, Listed, StoredDeadline } from '../../port/control.js';
import type { Sql } from '../sql.js';
import { list, matches } from './list.js';

const KEY = ['d.saga_type', 'd.saga_id', 'd.name', 'd.key'];

// Spelled out, because neither server starts an index scan from a row comparison.
const AFTER = KEY.map((_, last) =>
  KEY.slice(0, last + 1)
    .map((column, index) => `${column} ${index === last ? '>' : '='} $after${index}`)
    .join(' and '),
).join(' or ');

export function listDeadlines(
  sql: Sql,
  request: Parameters<ControlReads['listDeadlines']>[0],
): Promise<Listed<StoredDeadline>> {
  const query = {
    columns: `saga_type as sagaType, saga_id as sagaId, name as type, d.key, due_at as dueAt,
      due_at <= utc_timestamp(3) as 'isDue:flag', check_at is null as 'isQueued:flag', waits_for as waitsFor`,
    rest: `from {{$deadlines}} d force index (primary)
      where ${matches('saga_type', 'sagaType')} and ${matches('saga_id', 'sagaId')}
        and ${matches('(due_at <= utc_timestamp(3))', 'isDue')} and (${request.after ? AFTER : 'true'})
      order by ${KEY}`,
  };
  const cursor = Object.fromEntries((request.after ?? []).map((value, index) => [`after${index}`, value]));
  return list(sql, query, { ...request, ...cursor }, request.limit);
}
