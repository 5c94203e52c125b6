import pLimit, { type LimitFunction } from 'p-limit';
import { describeError, hasCode } from '../../definition/errors.js';
import type { Success } from '../../storage/port/outbox.js';
import type { Engine } from '../engine/engine.js';
import { connectionTurns, takeAll } from './handler-connections.js';

/** Past this many that are not yet stored, a command keeps its slot. It bounds the outside calls that a death repeats. */
const MAX_UNSTORED = 128;
/** A command whose events are larger is settled alone, so that a call stays small. */
const MAX_EVENT_CHARS = 4096;
/** Successes gather while the last call is under way, but no longer than this. */
const MAX_GATHERING = 100;
/** Calls under way at once that settle many. A second gets past one that has no answer. */
const MAX_CALLS = 2;

interface Waiting {
  readonly success: Success;
  /** False if it must be settled alone. */
  answer(isSettled: boolean): void;
}

function isSmall({ events }: Success): boolean {
  return events.reduce((sum, { data, metadata }) => sum + data.length + metadata.length, 0) <= MAX_EVENT_CHARS;
}

/**
 * Stores the successes of commands that never touched the database, many in one call. Whatever that call does not settle
 * is settled alone, so each command meets only its own errors.
 */
export class Settlements {
  readonly #engine: Engine;
  readonly #stop: AbortSignal;
  readonly #together: LimitFunction = pLimit(MAX_CALLS);
  /** As many calls as there are slots. */
  readonly #alone: LimitFunction = pLimit(1);
  /** Set while the latest call to end had found the database away. */
  #outage: Error | undefined;
  #waiting: Waiting[] = [];
  #isGathering = false;
  #unstored = 0;

  constructor(engine: Engine, stop: AbortSignal) {
    this.#engine = engine;
    this.#stop = stop;
  }

  get isFull(): boolean {
    return this.#unstored >= MAX_UNSTORED;
  }

  /** Throws as `settleCommand` does. */
  async store(success: Success, commandType: string): Promise<void> {
    this.#alone.concurrency = this.#engine.settings.commands.concurrencyLimit;
    this.#unstored++;
    try {
      if (!(isSmall(success) && (await this.#join(success)))) await this.#settleAlone(success, commandType);
    } finally {
      this.#unstored--;
    }
  }

  /** It can wait long for a lock, so it takes a handler's turns at the pool. The engine then keeps a connection to renew claims. */
  #settleAlone(success: Success, commandType: string): Promise<void> {
    const { generation, events } = success;
    const earlier = this.#outage;
    return this.#alone(async () => {
      const endTurn = await takeAll(connectionTurns(this.#engine, commandType));
      await this.#call(earlier, () =>
        this.#engine.storage.settleCommand(success, generation, { outcome: 'done', events }),
      ).finally(endTurn);
    });
  }

  /** A worker that is stopping does not wait for each call in turn to time out. `earlier` is the outage from before this call's wait. */
  async #call<T>(earlier: Error | undefined, call: () => Promise<T>): Promise<T> {
    if (this.#stop.aborted && this.#outage && this.#outage !== earlier) throw this.#outage;
    try {
      const result = await call();
      this.#outage = undefined;
      return result;
    } catch (error) {
      this.#outage = hasCode(error, 'database-unavailable') ? error : undefined;
      throw error;
    }
  }

  #join(success: Success): Promise<boolean> {
    return new Promise((answer) => {
      this.#waiting.push({ success, answer });
      if (this.#isGathering) return;
      this.#isGathering = true;
      // After the handlers that end in this turn of the event loop.
      setImmediate(() => this.#sendAll());
    });
  }

  async #sendAll(): Promise<void> {
    while (this.#waiting.length > 0) {
      const sent = this.#send(this.#waiting.splice(0, MAX_UNSTORED));
      let timer: NodeJS.Timeout | undefined;
      await Promise.race([sent, new Promise((resolve) => (timer = setTimeout(resolve, MAX_GATHERING)))]);
      clearTimeout(timer);
    }
    this.#isGathering = false;
  }

  async #send(batch: readonly Waiting[]): Promise<void> {
    const { storage, log } = this.#engine;
    const earlier = this.#outage;
    const successes = batch.map(({ success }) => success);
    const settled = new Set(
      await this.#together(() => this.#call(earlier, () => storage.settleTogether(successes))).catch(
        (error: unknown) => {
          log.debug({ error: describeError(error) }, 'Commands could not be settled together, and will be one by one');
          return [];
        },
      ),
    );
    for (const { success, answer } of batch) answer(settled.has(success.seq));
  }
}
