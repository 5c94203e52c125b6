import type { NewEvent } from '../../definition/envelope.js';
import { OptimisticLockError } from '../../definition/errors.js';
import type { Stored } from '../port/topics.js';
import type { Sql } from './sql.js';

export async function storeEvents(sql: Sql, events: readonly NewEvent[], expectedVersion?: number): Promise<Stored> {
  const result = await sql.value<Stored & { conflict?: true }>('{{store_events}}($1::text::jsonb, $2::integer)', [
    JSON.stringify(events),
    expectedVersion ?? null,
  ]);
  if (!result.conflict) return result;
  throw new OptimisticLockError(
    `The stream ${JSON.stringify(events[0]?.stream)} is at version ${result.version}, not ${expectedVersion}. Read it again, then retry.`,
  );
}
