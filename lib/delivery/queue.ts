import { TOPICS } from '../definition/message.js';
import type { Incoming, InstanceChanges, Lane, Standing, Undelivered } from './model.js';
import type { Route } from './route.js';

export const WAITING: Standing = {
  lane: 'main',
  status: 'waiting',
  reason: 'behind-earlier',
  attempts: 0,
  error: null,
  dueAt: null,
  afterBarrier: false,
  heldSince: null,
  deadly: false,
};

const MAIN: readonly Lane[] = ['main'];
const LANES: readonly Lane[] = [...MAIN, ...TOPICS];

export interface Entry {
  readonly message: Incoming;
  /** Absent for a message that arrived with this page. */
  readonly stored?: Undelivered;
  /** Its place across lanes. */
  readonly order: number;
  standing: Standing;
  route?: Route | undefined;
}

export function hasFailed({ reason }: Standing): boolean {
  return reason !== 'behind-earlier' && reason !== 'awaiting-start';
}

function isSame(a: Standing, b: Standing): boolean {
  return a === b || (Object.keys(WAITING) as (keyof Standing)[]).every((field) => a[field] === b[field]);
}

/** One instance's messages in order: the loaded part of what is undelivered, then what the page brings. */
export class Queue {
  readonly #lanes: Record<Lane, Entry[]> = { main: [], 'event-store': [], capture: [] };
  readonly #removed: number[] = [];
  #count = 0;

  constructor(stored: readonly Undelivered[]) {
    for (const row of stored.length > 1 ? stored.toSorted((a, b) => a.seq - b.seq) : stored) {
      this.#lanes[row.standing.lane].push({
        message: row.message,
        stored: row,
        order: this.#count++,
        standing: row.standing,
      });
    }
  }

  add(message: Incoming, route?: Route): void {
    this.#lanes.main.push({ message, order: this.#count++, standing: WAITING, route });
  }

  head(lane: Lane): Entry | undefined {
    return this.#lanes[lane][0];
  }

  /** The first entry of each topic's lane, oldest first. */
  heldHeads(): Entry[] {
    return TOPICS.flatMap((topic) => this.head(topic) ?? []).sort((a, b) => a.order - b.order);
  }

  /** The failed or dead-lettered message that blocks the instance. Only a lane's head is ever attempted. */
  blocker(): Entry | undefined {
    for (const lane of this.hasHeld ? LANES : MAIN) {
      const head = this.head(lane);
      if (head && hasFailed(head.standing)) return head;
    }
    return undefined;
  }

  remove(head: Entry): void {
    this.#lanes[head.standing.lane].shift();
    if (head.stored) this.#removed.push(head.stored.seq);
  }

  /** Moves the main lane's head to the end of another lane. */
  hold(head: Entry, lane: Lane, now: number): void {
    this.#lanes.main.shift();
    head.standing = { ...WAITING, lane, heldSince: now };
    this.#lanes[lane].push(head);
  }

  /** Has every hold count from now. */
  renewHolds(now: number): void {
    for (const entry of TOPICS.flatMap((topic) => this.#lanes[topic]))
      entry.standing = { ...entry.standing, heldSince: now };
  }

  get hasHeld(): boolean {
    return this.#lanes['event-store'].length + this.#lanes.capture.length > 0;
  }

  entries(): readonly Entry[] {
    if (!this.hasHeld) return this.#lanes.main;
    return Object.values(this.#lanes)
      .flat()
      .sort((a, b) => a.order - b.order);
  }

  changes(standingOf: (entry: Entry) => Standing): Pick<InstanceChanges, 'added' | 'updated' | 'removed'> {
    const added: InstanceChanges['added'][number][] = [];
    const updated: InstanceChanges['updated'][number][] = [];
    for (const entry of this.entries()) {
      const standing = standingOf(entry);
      if (!entry.stored) added.push({ message: entry.message, standing });
      else if (!isSame(standing, entry.stored.standing)) updated.push({ seq: entry.stored.seq, standing });
    }
    return { added, updated, removed: this.#removed };
  }
}
