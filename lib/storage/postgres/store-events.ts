import type { NewEvent } from '../../definition/envelope.js';
import { streamConflict } from '../errors.js';
import type { Stored } from '../port/topics.js';
import type { Sql } from './sql.js';

export async function storeEvents(sql: Sql, events: readonly NewEvent[], expectedVersion?: number): Promise<Stored> {
  const result = await sql.value<Stored & { conflict?: true }>('{{store_events}}($1::text::jsonb, $2::integer)', [
    JSON.stringify(events),
    expectedVersion ?? null,
  ]);
  if (!result.conflict) return result;
  throw streamConflict(events[0]?.stream, result.version, expectedVersion);
}
