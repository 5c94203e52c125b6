import type { Topic } from '../../definition/message.js';
import type { IncomingEvent, Positions } from '../../delivery/model.js';
import type { PageRequest, Poll } from '../port/consumers.js';
import type { Sql } from './sql.js';

/** Every column is null when there are no events. */
type Columns = [
  topics: Topic[] | null,
  positions: number[],
  ids: string[],
  types: string[],
  data: string[],
  metadata: string[],
  times: number[],
];

interface Result extends Omit<Poll, 'events' | 'through'> {
  readonly page: { readonly events: Columns; readonly through: Positions } | null;
}

function toEvents([topics, positions, ids, types, data, metadata, times]: Columns): IncomingEvent[] {
  return (topics ?? []).map(
    (topic, at) =>
      ({
        topic,
        position: positions[at],
        id: ids[at],
        type: types[at],
        data: data[at],
        metadata: metadata[at],
        time: times[at],
      }) as IncomingEvent,
  );
}

export async function readPage(sql: Sql, request: PageRequest): Promise<Poll> {
  const { page, ...poll } = await sql.call<Result>('read_page', request);
  return { ...poll, events: page ? toEvents(page.events) : [], through: page?.through ?? null };
}
