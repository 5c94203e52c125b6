import type { Incoming, Lane, Standing, Undelivered } from '../../delivery/model.js';
import type { SubjectRequest } from '../port/consumers.js';
import { given } from './given.js';
import type { Sql } from './sql.js';

export const LANES: readonly Lane[] = ['main', 'event-store', 'capture'];

/** The two kinds of queue: the column that names one, and its index. */
export const QUEUES = {
  sagaId: 'force index (by_instance) where u.saga_type = $sagaType and u.saga_id',
  secondKey: 'force index (by_key) where u.saga_type = $sagaType and u.second_key',
} as const;

/** The columns of an undelivered row `u` as an `Incoming`. */
export const MESSAGE = 'u.message_id as id, u.type, u.topic, u.position, u.key, u.data, u.metadata, u.time';

/** A message that a subject's load will give. */
export interface Place {
  readonly seq: number;
  readonly bytes: number;
  readonly cut: boolean;
}

interface Sized {
  readonly subject: number;
  readonly lane: Lane;
  readonly seq: number;
  readonly bytes: number;
}

const SIZES =
  'select $subject as subject, u.lane, u.seq, length(u.data) + length(u.metadata) as bytes from {{undelivered}} u';

async function readSizes(sql: Sql, sagaType: string, subjects: readonly SubjectRequest[]): Promise<Sized[]> {
  const wanted = subjects.map((each, subject) => ({ ...each, sagaType, subject })).filter(({ run }) => run > 0);
  const alone = wanted.filter(({ seq }) => seq);
  let sizes = await sql.union<Sized>(`${SIZES} where u.seq = $seq and u.saga_type = $sagaType`, alone);
  for (const kind of ['sagaId', 'secondKey'] as const) {
    const probes = LANES.map(
      (lane) =>
        `(select 1 from {{undelivered}} u ${QUEUES[kind]} = g.name and u.lane = '${lane}' limit 1) as '${lane}:flag'`,
    );
    const found = await sql.rows<Record<Lane, boolean> & { subject: number; name: string; run: number }>(
      `select g.subject, g.name, g.run, ${probes} from ${given({ subject: 'number', name: 'id', run: 'number' })}`,
      { sagaType, given: wanted.flatMap(({ subject, run, [kind]: name }) => (name ? { subject, name, run } : [])) },
    );
    const lanes = found.flatMap((queue) =>
      LANES.filter((lane) => queue[lane]).map((lane) => ({ ...queue, sagaType, lane, limit: queue.run + 1 })),
    );
    const select = `${SIZES} ${QUEUES[kind]} = $name and u.lane = $lane order by u.seq limit $limit`;
    sizes = sizes.concat(await sql.union<Sized>(select, lanes));
  }
  return sizes.sort((a, b) => a.seq - b.seq);
}

/** For each subject, the first `run` messages in each lane. Where a lane goes on, one more is given, marked `cut`. */
export async function planQueues(
  sql: Sql,
  sagaType: string,
  subjects: readonly SubjectRequest[],
  maxBytes: number,
): Promise<Place[][]> {
  const places = subjects.map((): Place[] => []);
  const lanes = new Map<string, { count: number; bytes: number }>();
  for (const { subject, lane, seq, bytes } of await readSizes(sql, sagaType, subjects)) {
    const before = lanes.get(`${subject} ${lane}`) ?? { count: 0, bytes: 0 };
    lanes.set(`${subject} ${lane}`, { count: before.count + 1, bytes: before.bytes + bytes });
    if (before.count >= 2 && before.bytes > maxBytes) continue;
    const isOver = before.count >= (subjects[subject] as SubjectRequest).run || before.bytes + bytes > maxBytes;
    places[subject]?.push({ seq, bytes, cut: before.count > 0 && isOver });
  }
  return places;
}

export async function loadQueues(sql: Sql, queues: readonly Place[][]): Promise<Undelivered[][]> {
  const rows = await sql.rows<Incoming & Standing & { seq: number; cancelled: boolean }>(
    `select u.seq, ${MESSAGE}, u.lane, u.status, u.reason, u.attempts, u.error, u.due_at as dueAt,
       u.after_barrier as 'afterBarrier:flag', u.held_since as heldSince, u.deadly as 'deadly:flag',
       u.topic = 'deadline' and not (u.message_id <=> (
         select d.id from {{$deadlines}} d force index (primary)
         where d.saga_type = u.saga_type and d.saga_id = u.saga_id and d.name = u.type and d.key = u.key)) as 'cancelled:flag'
     from ${given({ seq: 'number' })} straight_join {{undelivered}} u force index (primary) on u.seq = g.seq`,
    { given: queues.flat().map(({ seq }) => ({ seq })) },
  );
  const bySeq = new Map(rows.map((row) => [row.seq, row]));
  return queues.map((places) =>
    places.flatMap(({ seq: wanted, cut }) => {
      const row = bySeq.get(wanted);
      if (!row) return [];
      const { seq, cancelled, id, type, topic, position, key = null, data, metadata, time, ...standing } = row;
      return { seq, message: { id, type, topic, position, key, data, metadata, time }, standing, cancelled, cut };
    }),
  );
}
