import type { ControlReads, Listed, StoredDeadline } from '../../port/control.js';
import type { Sql } from '../sql.js';
import { list, matches } from './list.js';

const KEY = ['saga_type', 'saga_id', 'name', 'key'];

export function listDeadlines(
  sql: Sql,
  request: Parameters<ControlReads['listDeadlines']>[0],
): Promise<Listed<StoredDeadline>> {
  // The index starts from the cursor only if the comparison leaves out the columns that the scope fixes.
  const fixed = request.sagaType === undefined ? 0 : request.sagaId === undefined ? 1 : 2;
  const cursor = KEY.map((_, index) => `$1->'after'->>${index}`).slice(fixed);
  return list(
    sql,
    `select saga_type as "sagaType", saga_id as "sagaId", name as type, key, {{to_ms}}(due_at) as "dueAt",
       due_at <= now() as "isDue", check_at is null as "isQueued", waits_for as "waitsFor"
     from {{$deadlines}}
     where ${matches('saga_type', 'sagaType')} and ${matches('saga_id', 'sagaId')} and ${matches('(due_at <= now())::text', 'isDue')}
       and ${request.after ? `(${KEY.slice(fixed)}) > (${cursor})` : 'true'}
     order by ${KEY}`,
    request,
    request.limit,
  );
}
