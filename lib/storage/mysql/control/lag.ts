import { TOPICS, type Topic } from '../../../definition/message.js';
import type { Lag } from '../../port/control.js';
import type { Reads } from '../../port/startup.js';
import { isRead } from '../read-events.js';
import type { Sql } from '../sql.js';
import { TOPIC_FACTS, type TopicFacts } from '../topics.js';
import { readPartitions } from './consumers.js';

/** Some of the unread events. */
interface Part {
  readonly events: number;
  readonly isEstimate: boolean;
  /** The oldest one's `seq`. */
  readonly first: number | null;
}

interface Seen extends Pick<Part, 'first'> {
  readonly total: number;
  readonly last: number;
  readonly wanted: number;
}

const SEEN = `count(*) as total, count(if(wanted, 1, null)) as wanted, min(if(wanted, seq, null)) as 'first'`;

/** An event's partition is not stored, so one that only some partitions have passed counts in proportion. */
async function numbered(
  sql: Sql,
  topic: Topic,
  reads: Reads,
  checkpoints: number[],
  head: number,
  sample: number,
): Promise<Part> {
  const [condition, types] = isRead(reads[topic]);
  const { total, last, wanted, first, behind } = await sql.one<Seen & { behind: number | null }>(
    `select ${SEEN}, max(position) as 'last', cast(sum(if(wanted, interval(position - 1, $checkpoints), 0)) as signed) as behind
     from (
       select position, seq, ${condition} as wanted from {{positions}} p force index (primary)
       where topic = $topic and position > $lowest order by position limit $sample
     ) p`,
    { ...types, topic, checkpoints, lowest: checkpoints[0], sample },
  );
  const events = (behind ?? 0) / checkpoints.length;
  if (total < sample || last >= head) return { events, isEstimate: events !== wanted, first };
  const rest = checkpoints.reduce((sum, checkpoint) => sum + head - Math.max(checkpoint, last), 0) / checkpoints.length;
  return { events: events + (rest * wanted) / sample, isEstimate: true, first };
}

async function unnumbered(sql: Sql, reads: Reads, sample: number): Promise<Part> {
  const { last, wanted, first, low, newest } = await sql.one<Seen & { low: number; newest: number }>(
    `select ${SEEN}, min(seq) as low, max(seq) as 'last', (select max(seq) from {{unnumbered}}) as newest
     from (
       select seq, if(topic = 'capture', type in ($captured), type in ($appended)) as wanted from {{unnumbered}} order by seq limit $sample
     ) u`,
    { captured: ['', ...Object.keys(reads.capture)], appended: ['', ...Object.keys(reads['event-store'])], sample },
  );
  return { events: wanted + (wanted * (newest - last)) / (last - low + 1), isEstimate: newest > last, first };
}

/** Past `sample` rows, the rest is taken to look like them. Call it in a snapshot. */
export async function readLag(sql: Sql, sagaType: string, sample: number): Promise<Lag> {
  const { heads, reads } = await sql.one<TopicFacts & { reads: Reads | null }>(
    `select ${TOPIC_FACTS}, (select c.reads from {{consumers}} c where saga_type = $sagaType) as 'reads:json'`,
    { sagaType },
  );
  if (!reads) return { events: 0, isEstimate: false, since: null, heads };

  const partitions = await readPartitions(sql, sagaType);
  const parts = [await unnumbered(sql, reads, sample)];
  for (const topic of TOPICS.filter((each) => Object.keys(reads[each]).length > 0)) {
    const checkpoints = partitions.map((partition) => partition.checkpoints[topic]).sort((a, b) => a - b);
    parts.push(await numbered(sql, topic, reads, checkpoints, heads[topic], sample));
  }
  const { since } = await sql.one<Pick<Lag, 'since'>>(
    'select coalesce((select stored_at from {{capture}} where seq = $seq), (select stored_at from {{event_store}} where seq = $seq)) as since',
    { seq: parts.flatMap(({ first }) => first ?? []).sort((a, b) => a - b)[0] },
  );
  const events = Math.ceil(parts.reduce((sum, part) => sum + part.events, 0));
  return { events, isEstimate: parts.some(({ isEstimate }) => isEstimate), since, heads };
}
