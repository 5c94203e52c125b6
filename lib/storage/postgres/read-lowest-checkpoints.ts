import type { Positions } from '../../delivery/model.js';
import type { Sql } from './sql.js';

export function readLowestCheckpoints(sql: Sql, sagaType: string): Promise<Positions> {
  return sql.value(
    `select json_build_object('event-store', min(event_store_checkpoint), 'capture', min(capture_checkpoint))
     from {{partitions}} where saga_type = $1::text`,
    [sagaType],
  );
}
