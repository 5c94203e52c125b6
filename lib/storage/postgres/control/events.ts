import { TOPICS } from '../../../definition/message.js';
import type { StoredEvent } from '../../port/control.js';
import type { Sql } from '../sql.js';
import { first } from './list.js';

const SOURCES = {
  'event-store': 'stream from {{event_store}}',
  capture: 'null as stream from {{capture}}',
};

export async function findEvents(sql: Sql, id: string): Promise<StoredEvent[]> {
  const events: StoredEvent[] = [];
  for (const topic of TOPICS) {
    const event = await first<StoredEvent>(
      sql,
      `select id, type, $1->>'topic' as topic, data, metadata, {{to_ms}}(stored_at) as time,
         (select position from {{positions}} p where p.seq = e.seq) as position, ${SOURCES[topic]} e
       where id = $1->>'id'`,
      { id, topic },
    );
    if (event) events.push(event);
  }
  return events;
}
