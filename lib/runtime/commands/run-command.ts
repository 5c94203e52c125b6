import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { decode } from '../../definition/codec.js';
import type { CommandHandler } from '../../definition/command-handler.js';
import { toMilliseconds } from '../../definition/duration.js';
import { groupOf, groupOfHandler } from '../../definition/groups.js';
import { ISOLATED_FROM, precautionFor } from '../../delivery/failure.js';
import { UnfitCommandError } from '../../delivery/unfit-command.js';
import type { RetrySettings, Settings } from '../../settings/settings.js';
import type { ClaimedCommand, RunRecord } from '../../storage/port/outbox.js';
import { isGateOpen, noteInFlight, runIsolated, whenGateOpens } from '../crashes/isolation.js';
import { watchForStrayErrors } from '../crashes/stray-errors.js';
import type { Engine } from '../engine/engine.js';
import { startTimer } from '../engine/timeout.js';
import { commandMoved } from '../loops/record-progress.js';
import { startCommandSpan } from '../tracing/handler-span.js';
import { MAX_WAIT } from './claimed-ahead.js';
import { CommandClaim } from './command-claim.js';
import { type Attempt, CommandOutcome } from './command-outcome.js';
import { CommandWork } from './command-work.js';
import type { GroupView } from './group-view.js';
import type { Settlements } from './settlements.js';

/** How long a stopping worker waits for a handler that it has told to abort. Longer lets more finish, and slows a deploy. */
const STOP_GRACE = 3000;
/**
 * A pause before a command runs isolated, so that a crash from work that earlier handlers left running is not blamed on it.
 * No other handler runs meanwhile.
 */
const QUIET_TIME = 1000;
/**
 * A death by an uncaught error that came from elsewhere is not blamed on the command, up to this many unfinished runs.
 * Then it is, since a shared client can hide where an error came from.
 */
const MAX_EXCUSED_RUNS = 10;

interface Policy {
  readonly retry: RetrySettings;
  readonly timeout: number;
}

/** A group's own keys beat a handler's options, which beat the general keys. */
export function policyOf({ commands }: Settings, handler: CommandHandler | undefined): Policy {
  const { retry = {}, timeout } = handler?.['~spec'] ?? {};
  const group = handler && commands.groups.get(groupOfHandler(handler));
  const own = (duration: unknown, general: number): number =>
    duration === undefined ? general : toMilliseconds(duration);
  return {
    timeout: group?.handlerTimeout ?? own(timeout, commands.handlerTimeout),
    retry: {
      maxAttempts: group?.retry.maxAttempts ?? retry.maxAttempts ?? commands.retry.maxAttempts,
      initialDelay: group?.retry.initialDelay ?? own(retry.initialDelay, commands.retry.initialDelay),
      maxDelay: group?.retry.maxDelay ?? own(retry.maxDelay, commands.retry.maxDelay),
    },
  };
}

/** What a run has from the holder of its claim. */
export interface RunTerms {
  readonly generation: number;
  readonly stop: AbortSignal;
  readonly view: GroupView;
  /** When its claim was asked for. */
  readonly askedAt: number;
  readonly settlements: Settlements;
  freeSlot(): void;
}

/** One claimed command, from its handler to the end of its claim. */
export class CommandRun {
  readonly #engine: Engine;
  readonly #command: ClaimedCommand;
  readonly #terms: RunTerms;
  readonly #handler: CommandHandler | undefined;
  readonly #policy: Policy;
  readonly #claim: CommandClaim;
  #hasStarted = false;
  #hasFreedSlot = false;

  constructor(engine: Engine, command: ClaimedCommand, terms: RunTerms) {
    this.#engine = engine;
    this.#command = command;
    this.#terms = terms;
    this.#handler = engine.app.commands.find((handler) => handler.command.type === command.type);
    this.#policy = policyOf(engine.settings, this.#handler);
    this.#claim = new CommandClaim(engine.storage, command, terms.generation, terms.stop);
  }

  /** Never throws: a claim that cannot be ended runs out, and the command is claimed again. */
  async run(): Promise<void> {
    const precaution = precautionFor(this.#command);
    if (precaution === 'blamed') return this.#end('died');
    if (this.#terms.stop.aborted) return this.#end('stopped');
    if (precaution === 'none' && isGateOpen() && !this.#isLate) return this.#end(await this.#together());

    const waited = new AbortController();
    const stopped = once(this.#terms.stop, 'abort', { signal: waited.signal }).catch(() => {});
    // Even with nothing to record, the write shows that the claim has outlasted the wait.
    const record = { unfinishedRuns: precaution === 'recorded' ? 1 : 0, running: false };
    const attempt = await (precaution === 'isolated'
      ? runIsolated(() => this.#isolated(), stopped)
      : whenGateOpens(() => this.#together(record), stopped));
    waited.abort();
    return this.#end(attempt ?? 'stopped');
  }

  /** Since the claim, another worker may have taken it over, or a pause may have answered. */
  get #isLate(): boolean {
    return performance.now() - this.#terms.askedAt >= MAX_WAIT;
  }

  get #group(): string {
    return groupOf(this.#engine.app, this.#command.type);
  }

  async #end(attempt: Attempt): Promise<void> {
    if (attempt !== 'done') {
      const outcome = new CommandOutcome(
        this.#engine,
        this.#command,
        this.#claim,
        this.#policy.retry,
        this.#terms.view,
      );
      return outcome.store(attempt === 'stopped' && !this.#hasStarted ? 'unstarted' : attempt);
    }
    if (!this.#hasFreedSlot) await this.#terms.view.reportSuccess(this.#group);
    await commandMoved(this.#engine, this.#command.type);
  }

  /**
   * Lets the next handler start while this success is stored. A limit of 1 means one command at a time, to its end.
   * A breaker that has counted failures must hear of this success before the next command's outcome.
   * A suspect command keeps its slot too, so that another death casts suspicion on few.
   */
  #freeSlotEarly(): void {
    const { settlements, view, freeSlot } = this.#terms;
    const isSerial = this.#engine.settings.commands.concurrencyLimit === 1;
    if (isSerial || this.#command.suspect || settlements.isFull || view.facts(this.#group).failures > 0) return;
    this.#hasFreedSlot = true;
    freeSlot();
  }

  #together(record?: RunRecord): Promise<Attempt> {
    const attempt = record ? this.#recordedAttempt(record) : this.#attempt();
    noteInFlight(attempt);
    return attempt;
  }

  async #isolated(): Promise<Attempt> {
    await sleep(QUIET_TIME, undefined, { signal: this.#terms.stop }).catch(() => {});
    const unfinishedRuns = Math.max(ISOLATED_FROM, this.#command.unfinishedRuns + 1);
    const excuse = (): Promise<void> => this.#claim.record({ unfinishedRuns, running: false });
    const attempt = await this.#recordedAttempt({ unfinishedRuns, running: true }, () =>
      unfinishedRuns > MAX_EXCUSED_RUNS ? this.#attempt() : watchForStrayErrors(() => this.#attempt(), excuse),
    );
    // Other handlers start again before this outcome is stored, and a death then is not this command's.
    if (attempt !== 'done') await excuse().catch(() => {});
    return attempt;
  }

  async #recordedAttempt(record: RunRecord, attempt = (): Promise<Attempt> => this.#attempt()): Promise<Attempt> {
    if (this.#terms.stop.aborted) return 'stopped';
    return this.#claim
      .record(record)
      .then(() => this.#isLate && this.#terms.view.isHeldBack(this.#group))
      .then<Attempt, Attempt>(
        (isHeldBack) => (isHeldBack ? 'stopped' : attempt()),
        (error: Error) => ({ error, outage: { error, blame: 'database' } }),
      );
  }

  async #attempt(): Promise<Attempt> {
    const { timeout } = this.#policy;
    const { stop, generation, settlements } = this.#terms;
    if (stop.aborted) return 'stopped';
    this.#hasStarted = true;
    const controller = new AbortController();
    const span = startCommandSpan(this.#command, this.#handler?.['~spec'].queue !== undefined);
    const work = new CommandWork(this.#engine, this.#command, controller.signal, timeout, span?.trace);
    const timers: NodeJS.Timeout[] = [];
    let onStop = (): void => {};
    const abandoned = new Promise<never>((_, reject) => {
      const abort = (error: Error, grace: number): void => {
        if (grace === 0) reject(error);
        else timers.push(startTimer(grace, () => reject(error)));
        controller.abort(error);
      };
      work.limitTime((error) => abort(error, 0));
      onStop = () => abort(new Error('The worker is stopping.'), STOP_GRACE);
    });
    stop.addEventListener('abort', onStop);
    try {
      await Promise.race([span ? span.around(() => this.#callHandler(work)) : this.#callHandler(work), abandoned]);
      this.#freeSlotEarly();
      await work.commit(generation, settlements);
      span?.end({});
      return 'done';
    } catch (error) {
      span?.end({ error });
      const outage = work.outageBehind(error);
      await work.rollback();
      return stop.aborted || work.hasWaitedTooLong ? 'stopped' : { error, outage };
    } finally {
      for (const timer of timers) clearTimeout(timer);
      stop.removeEventListener('abort', onStop);
    }
  }

  async #callHandler(work: CommandWork): Promise<void> {
    const { type, data } = this.#command;
    if (!this.#handler) throw new Error(`The command "${type}" has no handler. Add handle(${type}, …) to "commands".`);
    const { run, queue } = this.#handler['~spec'];
    let decoded: unknown;
    try {
      decoded = decode(`The data of ${type}`, this.#handler.command.schema, data);
    } catch (mismatch) {
      throw new UnfitCommandError(mismatch);
    }
    if (!run) return this.#route(queue as string, work);
    await run(decoded, work.context);
    await work.close();
  }

  #route(queue: string, work: CommandWork): Promise<void> {
    const { app, settings, sendRouted } = this.#engine;
    const queueUrl = settings.commands.queues.get(queue);
    if (!queueUrl || !sendRouted) throw new Error(`This worker has no way to the queue "${queue}".`);
    const metadata = JSON.stringify(work.traced(work.context.metadata));
    return sendRouted({ ...this.#command, metadata, appName: app.name, queueUrl }, work.context.signal);
  }
}
