import type { Positions } from '../../delivery/model.js';
import type { KeyStanding } from '../port/consumers.js';
import type { Sql } from './sql.js';

export function findSecondKeys(sql: Sql, sagaType: string, secondKeys: readonly string[]): Promise<KeyStanding[]> {
  return sql.call('find_second_keys', { sagaType, secondKeys });
}

export function readSettled(sql: Sql, sagaType: string): Promise<Positions> {
  return sql.value(
    `select json_build_object('event-store', least(p.event_store, u.event_store - 1), 'capture', least(p.capture, u.capture - 1))
     from (
       select min(event_store_checkpoint) as event_store, min(capture_checkpoint) as capture
       from {{partitions}} where saga_type = $1::text
     ) p, (
       select min(position) filter (where topic = 'event-store') as event_store, min(position) filter (where topic = 'capture') as capture
       from {{undelivered}} where saga_type = $1::text and due_at is not null and not after_barrier and saga_id is not null
     ) u`,
    [sagaType],
  );
}
