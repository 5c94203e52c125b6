import type { NewEvent } from '../../definition/envelope.js';
import { streamConflict } from '../errors.js';
import type { Stored } from '../port/topics.js';
import type { Sql } from './sql.js';

export async function storeEvents(sql: Sql, events: readonly NewEvent[], expectedVersion?: number): Promise<Stored> {
  const [only] = events;
  if (only && events.length === 1 && only.stream === undefined) {
    const params = [only.id, only.type, only.data, only.metadata];
    const isNew = await sql.value<boolean>('{{store_event}}($1::text, $2::text, $3::text, $4::text)', params);
    if (isNew) return { stored: 1, version: null };
  }
  const result = await sql.value<Stored & { conflict?: true }>('{{store_events}}($1::text::jsonb, $2::integer)', [
    JSON.stringify(events),
    expectedVersion ?? null,
  ]);
  if (!result.conflict) return result;
  throw streamConflict(events[0]?.stream, result.version, expectedVersion);
}
