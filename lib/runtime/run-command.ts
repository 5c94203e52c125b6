import { setTimeout as sleep } from 'node:timers/promises';
import { decode } from '../definition/codec.js';
import type { CommandHandler } from '../definition/command-handler.js';
import { toMilliseconds } from '../definition/duration.js';
import { describeError, hasCode } from '../definition/errors.js';
import { backoff, type CommandDecision, judgeCommandFailure } from '../delivery/failure.js';
import { partitionOf } from '../delivery/partition.js';
import type { RetrySettings, Settings } from '../settings/settings.js';
import { StaleError } from '../storage/errors.js';
import type { ClaimedCommand, Settlement } from '../storage/port/outbox.js';
import { alone, diedError } from './alone.js';
import { CommandWork } from './command-work.js';
import { type Engine, requireRules } from './engine.js';
import { findInstance } from './load.js';
import { errorFields } from './log.js';
import { messageFields } from './report.js';
import { startTimer, timeoutError } from './timeout.js';

/** How long a stopping worker waits for a handler that it has told to abort. */
const STOP_GRACE = 3000;
const OUTAGE_DELAY = 250;

const OUTCOMES: Record<CommandDecision, string> = {
  retry: 'A command failed and will be retried',
  compensate: 'A command failed for good, and its saga will be told',
  'dead-letter':
    'A command failed for good and is dead-lettered. Mend the cause, then run "sagaline commands retry" or "sagaline commands skip"',
};

/** `interrupted` is no fault of the command, and costs it no attempt. */
type Attempt = 'done' | 'interrupted' | { readonly error: unknown };

interface Policy {
  readonly retry: RetrySettings;
  readonly timeout: number;
}

export function policyOf({ commands }: Settings, handler: CommandHandler | undefined): Policy {
  const { retry = {}, timeout } = handler?.['~spec'] ?? {};
  const own = (duration: unknown, general: number): number =>
    duration === undefined ? general : toMilliseconds(duration);
  return {
    timeout: own(timeout, commands.handlerTimeout),
    retry: {
      maxAttempts: retry.maxAttempts ?? commands.retry.maxAttempts,
      initialDelay: own(retry.initialDelay, commands.retry.initialDelay),
      maxDelay: own(retry.maxDelay, commands.retry.maxDelay),
    },
  };
}

/** One claimed command, from its handler to the end of its claim. */
export class CommandRun {
  readonly #engine: Engine;
  readonly #command: ClaimedCommand;
  readonly #generation: number;
  readonly #stop: AbortSignal;
  readonly #handler: CommandHandler | undefined;
  readonly #policy: Policy;

  constructor(engine: Engine, command: ClaimedCommand, generation: number, stop: AbortSignal) {
    this.#engine = engine;
    this.#command = command;
    this.#generation = generation;
    this.#stop = stop;
    this.#handler = engine.app.commands.find((handler) => handler.command.type === command.type);
    this.#policy = policyOf(engine.settings, this.#handler);
  }

  /** Never throws: a claim that cannot be ended runs out, and the command is claimed again. */
  async run(): Promise<void> {
    const { sagaType, sagaId, died, suspect } = this.#command;
    try {
      const attempt = died
        ? { error: diedError() }
        : await (suspect && !this.#stop.aborted ? alone(() => this.#recordedAttempt()) : this.#attempt());
      if (attempt === 'done') return;
      const isSettled = attempt !== 'interrupted' && (await this.#persist(() => this.#fail(attempt.error)));
      if (!isSettled)
        await this.#persist(() => this.#settle({ outcome: 'release', delay: this.#stop.aborted ? 0 : OUTAGE_DELAY }));
    } catch (error) {
      this.#engine.log.error(
        { ...messageFields(sagaType, sagaId, this.#command), ...errorFields(error) },
        'The outcome of a command could not be stored, so it will run again',
      );
    }
  }

  async #recordedAttempt(): Promise<Attempt> {
    const isRecorded =
      !this.#stop.aborted && (await this.#persist(() => this.#engine.storage.recordCommandAttempt(this.#command)));
    return isRecorded ? this.#attempt() : 'interrupted';
  }

  async #attempt(): Promise<Attempt> {
    const { timeout } = this.#policy;
    const stop = this.#stop;
    if (stop.aborted) return 'interrupted';
    const controller = new AbortController();
    const work = new CommandWork(this.#engine, this.#command, controller.signal, timeout);
    const timers: NodeJS.Timeout[] = [];
    let onStop = (): void => {};
    const abandoned = new Promise<never>((_, reject) => {
      const abort = (error: Error, grace: number): void => {
        if (grace === 0) reject(error);
        else timers.push(startTimer(grace, () => reject(error)));
        controller.abort(error);
      };
      timers.push(startTimer(timeout, () => abort(timeoutError(timeout), 0)));
      onStop = () => abort(new Error('The worker is stopping.'), STOP_GRACE);
    });
    stop.addEventListener('abort', onStop);
    try {
      await Promise.race([this.#callHandler(work), abandoned]);
      await work.commit(this.#generation);
      return 'done';
    } catch (error) {
      await work.rollback();
      if (work.outage) {
        const fields = messageFields(this.#command.sagaType, this.#command.sagaId, this.#command);
        this.#engine.log.warn(
          { ...fields, error: describeError(work.outage) },
          'A command lost the database and will run again',
        );
      }
      return work.outage || error instanceof StaleError || stop.aborted ? 'interrupted' : { error };
    } finally {
      for (const timer of timers) clearTimeout(timer);
      stop.removeEventListener('abort', onStop);
    }
  }

  async #callHandler(work: CommandWork): Promise<void> {
    const { type, data } = this.#command;
    if (!this.#handler) throw new Error(`The command "${type}" has no handler. Add handle(${type}, …) to "commands".`);
    const { run, queue } = this.#handler['~spec'];
    if (!run) return this.#route(queue as string, work.context.signal);
    await run(decode(`The data of ${type}`, this.#handler.command.schema, data), work.context);
    await work.close();
  }

  #route(queue: string, signal: AbortSignal): Promise<void> {
    const { app, settings, sendRouted } = this.#engine;
    const queueUrl = settings.commands.queues.get(queue);
    if (!queueUrl || !sendRouted) throw new Error(`This worker has no way to the queue "${queue}".`);
    return sendRouted({ ...this.#command, appName: app.name, queueUrl }, signal);
  }

  async #fail(error: unknown): Promise<void> {
    const engine = this.#engine;
    const { sagaType, sagaId, type } = this.#command;
    const { retry } = this.#policy;
    const rules = requireRules(engine, sagaType);
    const failed = { attempts: this.#command.attempts + 1, error: describeError(error) };
    const isActive = async (): Promise<boolean> => (await findInstance(engine, sagaType, sagaId))?.ended === false;
    const outcome = await judgeCommandFailure(rules, retry, { type, attempts: failed.attempts, error }, isActive);
    await this.#settle({
      outcome,
      ...failed,
      delay: backoff(retry, failed.attempts),
      partition: partitionOf(sagaId, rules.settings.partitions),
    });

    const fields = {
      ...messageFields(sagaType, sagaId, this.#command),
      attempts: failed.attempts,
      ...errorFields(error),
    };
    engine.log[outcome === 'dead-letter' ? 'error' : 'warn'](fields, OUTCOMES[outcome]);
    if (outcome === 'compensate') engine.wakeups.emit('consumers');
  }

  #settle(settlement: Settlement): Promise<void> {
    return this.#engine.storage.settleCommand(this.#command, this.#generation, settlement);
  }

  /** Waits out an outage. False if the write was refused as stale, or the worker is stopping. */
  async #persist(write: () => Promise<void>): Promise<boolean> {
    for (;;) {
      try {
        await write();
        return true;
      } catch (error) {
        if (error instanceof StaleError) return false;
        if (!hasCode(error, 'database-unavailable')) throw error;
        if (this.#stop.aborted) return false;
        await sleep(OUTAGE_DELAY);
      }
    }
  }
}
