import type { Turn } from '../delivery/deliver.js';
import type { Subject } from '../delivery/instance-run.js';
import type { Arrival } from '../delivery/page.js';
import type { SagaRules } from '../delivery/rules.js';
import type { Due, Poll, SubjectRequest } from '../storage/port/consumers.js';
import type { Engine } from './engine.js';
import { load } from './load.js';

/** Queues get at least this part of a page, and never crowd out new events. */
const QUEUE_SHARE = 1 / 8;

export interface PlannedTurn extends Turn {
  readonly arrival?: Arrival;
  readonly due?: Due;
}

interface Wanted extends SubjectRequest {
  readonly partition: number;
  run: number;
  subject?: Subject;
}

/** The due rows that can move. One that awaits a barrier cannot until its partition has passed a later one. */
export function readyRows({ due, partitions }: Poll): Due[] {
  const passedAt = new Map(partitions.map(({ partition, passedAt }) => [partition, passedAt]));
  return due.filter(
    ({ afterBarrier, dueAt, partition }) => !afterBarrier || dueAt < (passedAt.get(partition) ?? -Infinity),
  );
}

/** Loads the instances and queues that a page needs, and gives its turns as far as they could be loaded. */
export async function planPage(
  engine: Engine,
  rules: SagaRules,
  poll: Poll,
  work: { readonly arrivals: readonly Arrival[]; readonly ready: readonly Due[]; readonly queuesFirst: boolean },
): Promise<PlannedTurn[]> {
  const { arrivals, queuesFirst } = work;
  const { batchSize } = rules.settings;
  const budget = Math.max(Math.ceil(batchSize * QUEUE_SHARE), batchSize - arrivals.length);
  const ready = work.ready.slice(0, budget);
  const run = Math.max(1, Math.floor(budget / ready.length));

  const passedAt = new Map(poll.partitions.map(({ partition, passedAt }) => [partition, passedAt]));
  const wanted = new Map<string | number, Wanted>();
  const items = (queuesFirst ? [...ready, ...arrivals] : [...arrivals, ...ready]).map((item) => {
    const { sagaId, partition } = item;
    const seq = 'seq' in item && sagaId === null ? item.seq : null;
    const key = sagaId ?? seq;
    if (key === null) return { item, want: undefined };
    const want = wanted.get(key) ?? { sagaId, seq, partition, run: 1 };
    if ('seq' in item) want.run = run;
    wanted.set(key, want);
    return { item, want };
  });

  const requests = [...wanted.values()];
  const loaded = await load(engine, { sagaType: rules.type, subjects: requests, deadlines: [] });
  loaded.subjects.forEach((found, index) => {
    const want = requests[index] as Wanted;
    want.subject = {
      sagaId: want.sagaId,
      partition: want.partition,
      passedAt: passedAt.get(want.partition) ?? null,
      ...found,
    };
  });

  const turns: PlannedTurn[] = [];
  for (const { item, want } of items) {
    const subject = want
      ? want.subject
      : { sagaId: null, partition: item.partition, passedAt: null, instance: null, undelivered: [] };
    if (!subject) break;
    turns.push(
      'seq' in item ? { subject, due: item } : { subject, arrival: item, message: item.message, route: item.route },
    );
  }
  return turns;
}
