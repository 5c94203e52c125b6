import { setTimeout as sleep } from 'node:timers/promises';
import type { Transaction } from '../../lib/definition/saga-store.js';
import type { Connection } from '../../lib/index.js';
import { eventType, LARGE, type producerApp } from './app.js';
import { metadataOf } from './quick.js';
import type { Random } from './random.js';
import { claimsOf, isQuick, type Op, type Planned, RESTARTS, type Story } from './record.js';
import type { Stage } from './stage.js';
import { inventStory, type Mix } from './stories.js';
import type { Version } from './version.js';

const LANES = 4;
const MAX_BACKLOG = 10_000;

/** A way to publish, with one version of Sagaline. */
export interface Outlet {
  readonly name: string;
  readonly connection: Connection;
  readonly definitions: ReturnType<typeof definitionsOf>;
}

export function definitionsOf({ topics }: typeof producerApp) {
  return new Map(
    Object.entries(topics).flatMap(([topic, events]) => events.map((define) => [define.type, { topic, define }])),
  );
}

export type Item = readonly [Story, Planned];

function toData(story: Story, { kind, op, delay, legs }: Planned): object {
  const { sagaId, events } = story;
  if (op === 'large') return { id: sagaId, op, delay, ballast: LARGE };
  if (op === 'anonymous') return { op, delay };
  if (isQuick(op) && kind === 'captured' && story.sagaType === 'order') return { instance: sagaId, does: op };
  const isClaim = claimsOf(story).some((claim) => claim.kind === kind && claim.op === op);
  const hasKey = kind === 'keyed' || (isClaim && events.some((event) => event.kind === 'keyed'));
  return {
    id: sagaId,
    op,
    delay: op === 'unreadable' ? 'soon' : delay,
    ...(legs && { legs }),
    ...(hasKey && { key: `key-${sagaId}` }),
  };
}

/** Stores each item on its topic, in order. */
export async function store(
  { connection, definitions }: Outlet,
  tx: Transaction,
  stream: string,
  items: Item[],
  release = 0,
) {
  const topics = { 'event-store': [], capture: [] };
  for (const [story, planned] of items) {
    const { topic, define } = definitions.get(eventType(story.sagaType, planned.kind, release));
    const { id, op } = planned;
    topics[topic].push(define(toData(story, planned), { id, ...(isQuick(op) && { metadata: metadataOf(id) }) }));
  }
  await connection.publish(topics.capture, { tx });
  if (topics['event-store'].length > 0) await connection.append(stream, topics['event-store'], { tx });
}

/** What the next transaction does out of the ordinary. */
export interface Twist {
  readonly openFor?: number;
  readonly rollsBack?: boolean;
  readonly repeats?: boolean;
  /** Given to one of its events. */
  readonly op?: Op;
}

export interface Load extends Mix {
  /** Events each second. */
  readonly rate: number;
}

/** Publishes stories side by side. An instance's next event is sent only once its last is acknowledged. */
export class Producers {
  readonly twists: Twist[] = [];
  acknowledged = 0;
  isEnding = false;
  /** Unread events and pending commands, set from outside. They slow down rather than bury the workers. */
  backlog = 0;
  /** Batches take turns among these. */
  outlets: Outlet[] = [];
  /** How many events each outlet has had acknowledged. */
  readonly published: Record<string, number> = {};
  readonly #opened: Outlet[] = [];
  #told = 0;
  readonly #stage: Stage;
  readonly #load: Load;
  #running: Promise<unknown> = Promise.resolve();

  constructor(stage: Stage, load: Load) {
    this.#stage = stage;
    this.#load = load;
  }

  async open({ name, connect, producerApp }: Version): Promise<Outlet> {
    const { server, wakeQueue } = this.#stage;
    const connection = await connect(producerApp, {
      database: wakeQueue ? `${server.url}?wake=${wakeQueue}` : server.url,
    });
    this.#opened.push({ name, connection, definitions: definitionsOf(producerApp) });
    return this.#opened.at(-1);
  }

  async start(): Promise<void> {
    this.outlets = [await this.open(this.#stage.version)];
    const lanes = Array.from({ length: LANES }, (_, lane) => this.#run(lane, this.#stage.random.fork()));
    this.#running = Promise.all(lanes)
      .catch((error) => this.#stage.violate('error', `A producer failed: ${error.stack}`))
      .finally(() => Promise.all(this.#opened.map(({ connection }) => connection.close())));
  }

  async stop(): Promise<void> {
    this.isEnding = true;
    await this.#running;
  }

  /** An id for a story that a fault tells. */
  nextId(): string {
    return `e${this.#told++}`;
  }

  /** Commits events of such stories together. */
  async publish(items: Item[]): Promise<void> {
    for (const [story] of items) this.#stage.acknowledged.stories.set(story.sagaId, story);
    await this.#commit(`told-${items[0][1].id}`, 0, items);
  }

  async #run(lane: number, random: Random): Promise<void> {
    const { rate } = this.#load;
    // Each lane commits about this often.
    const beat = this.#stage.options.timing.pollingInterval * 2;
    const width = Math.ceil((rate * beat) / 1000 / LANES / 1.5);
    let open: { story: Story; next: number; restsUntil: number }[] = [];
    let stories = 0;
    for (let batch = 0; !this.isEnding; batch++) {
      const nextBeat = sleep(random.between(beat / 2, beat * 1.5));
      const awake = open.filter(({ restsUntil }) => restsUntil <= batch);
      while (awake.length < width) {
        const story = inventStory(random, `${'abcd'[lane]}${stories++}`, this.#load);
        this.#stage.acknowledged.stories.set(story.sagaId, story);
        open.push({ story, next: 0, restsUntil: 0 });
        awake.push(open.at(-1));
      }
      const items = awake.flatMap((each) => {
        const events = each.story.events.slice(each.next, each.next + random.between(1, 2));
        each.next += events.length;
        // So that its deadline can fall due before it is moved or the instance ends.
        if (events.some(({ delay }) => delay > 0)) each.restsUntil = batch + random.between(1, 12);
        return events.map((event): Item => [each.story, event]);
      });
      open = open.filter(({ story, next }) => next < story.events.length);
      await this.#commit(`lane-${lane}`, batch, items, this.twists.shift());
      await nextBeat;
      while (this.backlog > MAX_BACKLOG && !this.isEnding) await sleep(beat);
    }
  }

  async #commit(stream: string, batch: number, items: Item[], twist: Twist = {}): Promise<void> {
    const stage = this.#stage;
    const { openFor = 0, rollsBack, repeats, op } = twist;
    const outlet = this.outlets[batch % this.outlets.length];
    // A state that a restart replaces within one page is never written, so it could not be refused.
    const plain = items.find(
      ([story, event]) => event.op === 'none' && event.kind !== 'closed' && !story.sagaId.endsWith(RESTARTS),
    );
    if (op && plain) Object.assign(plain[1], { op });
    const transact = (list: Item[], commits: boolean) =>
      stage.persist(() =>
        stage.witness.once(`${stream}/${batch}`, async (tx) => {
          await store(outlet, tx, stream, list, stage.release);
          if (repeats)
            await store(
              outlet,
              tx,
              stream,
              list.filter(([, { kind }]) => kind !== 'added'),
            );
          if (openFor > 0) await sleep(openFor);
          return commits;
        }),
      );
    if (rollsBack)
      await transact(
        items.map(([story, event]) => [story, { ...event, id: `${event.id}/undone` }]),
        false,
      );

    const sentAt = Date.now();
    await transact(items, true);
    const ackedAt = Date.now();
    for (const [, event] of items) Object.assign(event, { sentAt, ackedAt });
    this.acknowledged += items.length;
    this.published[outlet.name] = (this.published[outlet.name] ?? 0) + items.length;
  }
}
