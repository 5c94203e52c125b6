import { isDeepStrictEqual } from 'node:util';
import type { NewEvent } from '../definition/envelope.js';
import { SagalineError } from '../definition/errors.js';
import { TOPICS, type Topic } from '../definition/message.js';
import type { IncomingEvent, Positions } from '../delivery/model.js';

const topicOf = ({ stream }: NewEvent): Topic => (stream === undefined ? 'capture' : 'event-store');

/** Both topics, in memory. Readers get their events in the order they were stored, across topics too. */
export class MemoryTopics {
  #log: IncomingEvent[] = [];
  /** Each topic's places in the log, by position from 0. */
  #places: Record<Topic, number[]> = { 'event-store': [], capture: [] };
  #byId = new Map<string, NewEvent>();

  get heads(): Positions {
    return { 'event-store': this.#places['event-store'].length, capture: this.#places.capture.length };
  }

  /** Stores all of the events or none. */
  store(events: readonly NewEvent[], time: number): void {
    const fresh = new Map<string, NewEvent>();
    for (const event of events) {
      const key = `${topicOf(event)} ${event.id}`;
      const twin = this.#byId.get(key) ?? fresh.get(key);
      if (!twin) fresh.set(key, event);
      else if (twin.type !== event.type || !isDeepStrictEqual(JSON.parse(twin.data), JSON.parse(event.data))) {
        throw new SagalineError(
          'event-id-conflict',
          `The event id ${JSON.stringify(event.id)} is already stored with another type or data. Give each event its own id.`,
        );
      }
    }
    for (const [key, event] of fresh) {
      const { id, type, data, metadata } = event;
      const topic = topicOf(event);
      const position = this.#places[topic].push(this.#log.length);
      this.#log.push({ id, type, data, metadata, topic, position, time });
      this.#byId.set(key, event);
    }
  }

  /** From the first event that some of the checkpoints have yet to pass, to the end. */
  after(checkpoints: readonly Positions[]): IncomingEvent[] {
    let first = Infinity;
    for (const each of checkpoints) {
      for (const topic of TOPICS) first = Math.min(first, this.#places[topic][each[topic]] ?? Infinity);
    }
    return this.#log.slice(first);
  }

  fork(): MemoryTopics {
    const copy = new MemoryTopics();
    copy.#log = [...this.#log];
    copy.#places = { 'event-store': [...this.#places['event-store']], capture: [...this.#places.capture] };
    copy.#byId = new Map(this.#byId);
    return copy;
  }
}
