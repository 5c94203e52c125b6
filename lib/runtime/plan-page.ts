import type { Address } from '../delivery/address.js';
import type { Turn } from '../delivery/deliver.js';
import type { Subject } from '../delivery/instance-run.js';
import type { Arrival } from '../delivery/page.js';
import type { SagaRules } from '../delivery/rules.js';
import type { Due, Poll, SubjectRequest } from '../storage/port/consumers.js';
import type { Engine } from './engine.js';
import { load } from './load.js';
import { PageKeys } from './second-keys.js';

/** Queues get at least this part of a page, and never crowd out new events. */
const QUEUE_SHARE = 1 / 8;

export interface PlannedTurn extends Turn {
  readonly arrival?: Arrival;
  readonly due?: Due;
}

/** When the latest barrier was taken that counts for holds at an address. */
export type PassedAt = (address: Address & { readonly partition: number }) => number | null;

export interface PageWork {
  readonly arrivals: readonly Arrival[];
  readonly ready: readonly Due[];
  readonly queuesFirst: boolean;
  readonly passedAt: PassedAt;
}

interface Wanted extends SubjectRequest {
  readonly partition: number;
  run: number;
  subject?: Subject;
}

export function barriersOf({ partitions }: Poll, forKeys: number | null): PassedAt {
  const byPartition = new Map(partitions.map(({ partition, passedAt }) => [partition, passedAt]));
  return ({ secondKey, partition }) => (secondKey ? forKeys : (byPartition.get(partition) ?? null));
}

/** The due rows that can move. One that awaits a barrier cannot until a later one has been passed. */
export function readyRows({ due }: Poll, passedAt: PassedAt): Due[] {
  return due.filter((row) => !row.afterBarrier || row.dueAt < (passedAt(row) ?? -Infinity));
}

/** Loads the instances and queues that a page needs, and gives its turns as far as they could be loaded. */
export async function planPage(engine: Engine, rules: SagaRules, poll: Poll, work: PageWork): Promise<PlannedTurn[]> {
  const { arrivals, queuesFirst, passedAt } = work;
  const { batchSize } = rules.settings;
  const budget = Math.max(Math.ceil(batchSize * QUEUE_SHARE), batchSize - arrivals.length);
  const ready = work.ready.slice(0, budget);
  const run = Math.max(1, Math.floor(budget / ready.length));
  const keys = new PageKeys(engine.storage, rules);
  await keys.lookUp(arrivals);

  const wanted = new Map<string | number, Wanted>();
  const items = (queuesFirst ? [...ready, ...arrivals] : [...arrivals, ...ready]).map((item) => {
    const { sagaId, secondKey, partition } = 'seq' in item ? item : keys.shortcut(item, poll);
    const seq = 'seq' in item && sagaId === null && !secondKey ? item.seq : undefined;
    // No saga id holds a NUL.
    const name = sagaId ?? (secondKey ? `\0${secondKey}` : seq);
    if (name === undefined) return { item, want: undefined };
    const want = wanted.get(name) ?? { sagaId, secondKey: secondKey ?? undefined, seq, partition, run: 1 };
    if ('seq' in item) want.run = run;
    wanted.set(name, want);
    return { item, want };
  });

  const requests = [...wanted.values()];
  const { subjects } = await load(engine, { sagaType: rules.type, subjects: requests, deadlines: [] });
  await keys.lookUpQueues(subjects);
  subjects.forEach(({ instance, error, undelivered }, index) => {
    const want = requests[index] as Wanted;
    const { sagaId, secondKey, partition } = want;
    want.subject = {
      sagaId,
      secondKey,
      partition,
      passedAt: passedAt(want),
      owners: keys.owners,
      instance,
      error,
      undelivered,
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
