import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Claim } from '../storage/port/outbox.js';
import type { Engine } from './engine.js';
import type { Loop } from './loop.js';
import { RENEWALS } from './partition-lease.js';
import type { Generations } from './register.js';
import { CommandRun } from './run-command.js';

/** One connection stays free of handlers, for pages and leases. */
export function commandConcurrency({ settings, storage }: Engine): number {
  return Math.min(
    settings.commands.concurrencyLimit,
    storage.embedded ? Infinity : Math.max(1, storage.connections - 1),
  );
}

/** Runs commands straight from the outbox. A step claims as many as there is room for, and renews the claims it holds. */
export class Outbox implements Loop {
  readonly name = 'outbox';
  readonly wakesOn = 'outbox';
  readonly #engine: Engine;
  readonly #generations: Generations;
  readonly #running = new Map<Claim, Promise<void>>();
  readonly #stopping = new AbortController();
  /** With no room, a call is only for renewing claims. */
  #renewAt = 0;

  constructor(engine: Engine, generations: Generations) {
    this.#engine = engine;
    this.#generations = generations;
    setMaxListeners(0, this.#stopping.signal);
  }

  async step(signal: AbortSignal): Promise<number> {
    // A claim can be waiting for a connection that a handler holds, so handlers must not wait for `stop` to hear.
    const abort = (): void => this.#stopping.abort();
    signal.addEventListener('abort', abort);
    return this.#claim().finally(() => signal.removeEventListener('abort', abort));
  }

  async #claim(): Promise<number> {
    const { storage, rules, wakeups } = this.#engine;
    const senders = [...rules.values()].filter(({ spec }) => spec.sends.length > 0);
    const delay = Math.min(
      ...senders.map(({ settings }) => Math.min(settings.pollingInterval, settings.leaseTimeout / RENEWALS)),
    );
    if (senders.length === 0) return delay;

    const limit = commandConcurrency(this.#engine);
    const pause = this.#renewAt - performance.now();
    if (this.#running.size >= limit && pause > 0) return pause;
    this.#renewAt = performance.now() + delay;

    const { commands, more } = await storage.claimCommands({
      claim: randomUUID(),
      limit: Math.max(0, limit - this.#running.size),
      sagas: senders.map(({ type, settings }) => ({
        sagaType: type,
        generation: this.#generations.get(type) as number,
        leaseTimeout: settings.leaseTimeout,
      })),
      renew: [...this.#running.keys()],
    });
    for (const command of commands) {
      const { seq, claim, sagaType } = command;
      const held = { seq, claim, sagaType };
      const run = new CommandRun(
        this.#engine,
        command,
        this.#generations.get(sagaType) as number,
        this.#stopping.signal,
      ).run();
      this.#running.set(held, run);
      run.then(() => {
        this.#running.delete(held);
        wakeups.emit('outbox');
      });
    }
    return more && this.#running.size < limit ? 0 : delay;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#running.values());
  }
}
