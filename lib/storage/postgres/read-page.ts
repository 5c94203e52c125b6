import type { Topic } from '../../definition/message.js';
import type { Positions } from '../../delivery/model.js';
import type { PageRequest, Poll } from '../port/consumers.js';
import type { Sql } from './sql.js';

type EventRow = [
  topic: Topic,
  position: number,
  id: string,
  type: string,
  data: string,
  metadata: string,
  time: number,
];

interface Result extends Omit<Poll, 'events' | 'through'> {
  readonly page: { readonly events: EventRow[]; readonly through: Positions } | null;
}

export async function readPage(sql: Sql, request: PageRequest): Promise<Poll> {
  const { page, ...poll } = await sql.call<Result>('read_page', request);
  const events = (page?.events ?? []).map(([topic, position, id, type, data, metadata, time]) => ({
    topic,
    position,
    id,
    type,
    data,
    metadata,
    time,
  }));
  return { ...poll, events, through: page?.through ?? null };
}
