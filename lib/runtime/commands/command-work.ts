import type { Pool } from 'pg';
import type { CommandContext } from '../../definition/command-handler.js';
import { causedBy, checkNoSecond, type NewEvent, overlay } from '../../definition/envelope.js';
import { hasCode, refuse, SagalineError } from '../../definition/errors.js';
import type { Metadata } from '../../definition/message.js';
import { checkOptions } from '../../definition/options.js';
import type { Blame } from '../../delivery/failure.js';
import { blameOf } from '../../storage/blame.js';
import { lendPool, refusingPool } from '../../storage/drivers/lent-pool.js';
import type { SendAsPg } from '../../storage/drivers/pg-query.js';
import { type Control, mayWrite, readControl } from '../../storage/drivers/postgres-text.js';
import type { EndTurn } from '../../storage/drivers/turns.js';
import { isRefusedRow, lacksObjectOrGrant, StaleError } from '../../storage/errors.js';
import type { ClaimedCommand, Settlement } from '../../storage/port/outbox.js';
import type { OpenStorageTransaction } from '../../storage/port/storage.js';
import type { Engine } from '../engine/engine.js';
import { messageFields } from '../engine/log.js';
import { append, readStream, toCaptured } from '../engine/publisher.js';
import { timeoutError } from '../engine/timeout.js';
import { HandlerClock } from './handler-clock.js';
import { connectionTurns, takeAll } from './handler-connections.js';
import { Savepoints } from './savepoints.js';
import type { Settlements } from './settlements.js';
import { TrackedPromise } from './tracked-promise.js';

/** The database ends a handler's transaction this long after the handler's own timeout, in case the process is frozen. */
const TIMEOUT_MARGIN = 5000;

const KEEPS_TRANSACTION: readonly (Control['verb'] | undefined)[] = [
  undefined,
  'set-transaction',
  'savepoint',
  'release',
  'rollback-to',
];

const NOT_ON_MYSQL =
  'ctx.pool is a pg.Pool, which MySQL cannot be. Use ctx.db: "On MySQL" in docs/own-tables.md has a recipe for Drizzle and one for Kysely.';

const LEND = Symbol('lend');
type Lender = { readonly [LEND]: () => Pool };
/** Few handlers use `ctx.pool`. One getter serves every context, since a getter of its own would make each slow to build. */
const LAZY_POOL = {
  enumerable: true,
  get(this: Lender): Pool {
    return this[LEND]();
  },
};

const READ_ONLY = /read[\s_]+only/i;

function checkStatement(sql: unknown): void {
  const control = typeof sql === 'string' ? readControl(sql) : undefined;
  if (typeof sql !== 'string' || !KEEPS_TRANSACTION.includes(control?.verb))
    refuse(
      'ctx.db.query takes one SQL statement as a string, and its transaction commits when the handler returns. Leave out begin, commit and rollback.',
    );
}

function usedTooLate(): SagalineError {
  return new SagalineError(
    'invalid-input',
    'ctx was used after its handler had returned or timed out, so nothing is stored. Await that work in the handler.',
  );
}

/** An error that may be no fault of the command. */
export interface Outage {
  readonly error: Error;
  readonly blame: Blame;
}

/** What one attempt at a command does to the database. It all commits with the command's removal, or none of it. */
export class CommandWork {
  readonly context: CommandContext;
  readonly #engine: Engine;
  readonly #command: ClaimedCommand;
  readonly #timeout: number;
  readonly #trace: (() => Metadata | undefined) | undefined;
  readonly #published: NewEvent[] = [];
  readonly #calls = new Set<Promise<unknown>>();
  readonly #failed: { readonly call: TrackedPromise<unknown>; readonly error: unknown }[] = [];
  readonly #clock: HandlerClock;
  #savepoints: Savepoints | undefined;
  /** Set while the handler waits for a connection. */
  #waiting: AbortController | undefined;
  #endTurn: EndTurn | undefined;
  #tx: Promise<OpenStorageTransaction> | undefined;
  #isOpen = true;
  #hasAppended = false;
  #hasBegun = false;
  #askedForReadOnly = false;
  #outage: Outage | undefined;

  constructor(
    engine: Engine,
    command: ClaimedCommand,
    signal: AbortSignal,
    timeout: number,
    trace?: () => Metadata | undefined,
  ) {
    this.#trace = trace;
    this.#engine = engine;
    this.#command = command;
    this.#timeout = timeout;
    this.#clock = new HandlerClock(timeout);
    const { app } = engine;
    let pool: Pool | undefined;
    const metadata: Metadata = JSON.parse(command.metadata);
    const inherited = causedBy(command.id, metadata, engine.settings.propagate);
    const context: Omit<CommandContext, 'pool'> & Lender = {
      commandId: command.id,
      undoes: command.undoes ?? undefined,
      saga: { type: command.sagaType, id: command.sagaId },
      metadata,
      attempt: command.attempts + 1,
      signal,
      db: {
        query: (sql, params) =>
          this.#call(
            () => mayWrite(sql),
            async (tx) => {
              checkStatement(sql);
              this.#askedForReadOnly ||= READ_ONLY.test(sql);
              return tx.db.query(sql, params);
            },
          ),
      },
      [LEND]: () => {
        pool ??= this.#lendPool();
        return pool;
      },
      // The events are stored by the call that settles the command. That saves a round trip and, often, the transaction.
      publish: (events, second?: unknown) =>
        this.#watch(async () => {
          checkNoSecond('ctx.publish', second);
          const list = toCaptured(app, events, this.traced(inherited));
          for (const event of list) this.#published.push(event);
          return { ids: list.map(({ id }) => id) };
        }),
      append: (stream, events, options) => {
        this.#hasAppended = true;
        const traced = this.traced(inherited);
        return this.#callEngine(true, (tx) => {
          checkOptions('ctx.append', options, ['expectedVersion']);
          return append(app, tx, stream, events, { expectedVersion: options?.expectedVersion, inherited: traced });
        });
      },
      readStream: (stream) => this.#callEngine(false, (tx) => readStream(app, tx, stream)),
    };
    this.context = Object.defineProperty(context, 'pool', LAZY_POOL) as CommandContext & Lender;
  }

  /** With the attempt's trace context in place of the command's. */
  traced(metadata: Metadata): Metadata {
    return overlay(metadata, this.#trace?.());
  }

  /** Calls back when the handler's time is up, or its wait for a connection has taken as long. */
  limitTime(onTimeout: (error: Error) => void): void {
    this.#clock.start(() => {
      if (this.hasWaitedTooLong) {
        const { sagaType, sagaId } = this.#command;
        this.#engine.log.warn(
          messageFields(sagaType, sagaId, this.#command),
          'A command got no connection within its handler-timeout and will run again. Raise saga.storage.pool-size, or lower commands.concurrency-limit',
        );
      }
      const error = timeoutError(this.#timeout);
      if (this.#savepoints?.isAnyWaiting)
        error.message +=
          ' A transaction on ctx.pool was waiting for another to end. To nest one, begin it on the outer transaction.';
      onTimeout(error);
    });
  }

  /** The attempt ended for want of a connection, which is neither the command's failure nor an outage. */
  get hasWaitedTooLong(): boolean {
    return this.#clock.hasWaitedTooLong;
  }

  /**
   * The outage of the engine's database, if any, that may explain the attempt's failure. It counts even if the handler
   * caught its error. Call this before the rollback.
   */
  outageBehind(error: unknown): Outage | undefined {
    if (this.#outage) return this.#outage;
    if (error instanceof StaleError) return { error, blame: 'connection' };
    // A link that goes silent shows as a slow statement.
    return hasCode(error, 'timeout') && this.#calls.size > 0 ? { error, blame: 'statement' } : undefined;
  }

  /** Waits for calls that the handler did not await, then takes no more. Throws an error that the handler never saw. */
  async close(): Promise<void> {
    while (this.#calls.size > 0) await Promise.all(this.#calls);
    this.#isOpen = false;
    const unseen = this.#failed.find(({ call }) => !call.wasAwaited);
    if (unseen) throw unseen.error;
    this.#savepoints?.check();
  }

  /** `settlements` takes the success of a handler that never touched the database. */
  async commit(generation: number, settlements: Settlements): Promise<void> {
    const { wakeups } = this.#engine;
    const { seq, claim, sagaType, type } = this.#command;
    const tx = await this.#tx;
    let isSettled = false;
    try {
      if (tx) await tx.settleCommand(this.#command, generation, this.#settlement, true);
      else await settlements.store({ seq, claim, sagaType, generation, events: this.#published }, type);
      isSettled = true;
      await tx?.commit();
    } catch (error) {
      this.#noteOutage(error, !isSettled);
      if (!isSettled && !this.#outage && lacksObjectOrGrant(error) && (await this.#failsToSettleAfresh(generation)))
        this.#outage = { error, blame: 'database' };
      throw error;
    }
    this.#clock.stop();
    this.#endTurn?.();
    if (this.#hasAppended || this.#published.length > 0) wakeups.emit('consumers');
  }

  async rollback(): Promise<void> {
    this.#isOpen = false;
    this.#clock.stop();
    this.#waiting?.abort(usedTooLate());
    this.#savepoints?.end();
    await this.#tx?.then(
      (tx) => tx.rollback(),
      () => {},
    );
    this.#endTurn?.();
  }

  get #settlement(): Settlement {
    return { outcome: 'done', events: this.#published };
  }

  /** Tries the settlement without the handler's statements, which could be why it failed, and rolls back. */
  async #failsToSettleAfresh(generation: number): Promise<boolean> {
    await this.rollback();
    let tx: OpenStorageTransaction | undefined;
    try {
      tx = await this.#engine.storage.begin(this.#timeout + TIMEOUT_MARGIN);
      await tx.settleCommand(this.#command, generation, this.#settlement);
      return false;
    } catch (error) {
      return !isRefusedRow(error);
    } finally {
      await tx?.rollback();
    }
  }

  #noteOutage(error: unknown, isSettling = false): void {
    if (!hasCode(error, 'database-unavailable')) return;
    const couldNotBegin = this.#tx !== undefined && !this.#hasBegun;
    const blame = couldNotBegin ? 'database' : blameOf(error, this.#askedForReadOnly);
    // The handler has succeeded by then. A lock or a full disk that stops the engine's own statement is not its failure.
    const isEngines = isSettling && blame === 'statement' && !this.#askedForReadOnly;
    this.#outage ??= { error, blame: isEngines ? 'database' : blame };
  }

  #checkOpen(): void {
    if (!this.#isOpen) throw usedTooLate();
  }

  #watch<T>(start: () => Promise<T>): Promise<T> {
    const result = (async (): Promise<T> => {
      this.#checkOpen();
      return start();
    })();
    const call = TrackedPromise.of(result);
    const settled: Promise<unknown> = result
      .catch((error: unknown) => {
        if (this.#isOpen) this.#noteOutage(error);
        this.#failed.push({ call, error });
      })
      .then(() => this.#calls.delete(settled));
    this.#calls.add(settled);
    return call;
  }

  async #begin(): Promise<OpenStorageTransaction> {
    const turns = connectionTurns(this.#engine, this.#command.type);
    this.#waiting = turns.every(({ isFree }) => isFree) ? undefined : new AbortController();
    const taking = takeAll(turns, this.#waiting?.signal);
    this.#endTurn = await (this.#waiting ? this.#clock.pauseFor(taking) : taking);
    this.#waiting = undefined;
    // After an interruption it begins in a call of its own, which tells a database that is away from a statement that fails.
    const tx = await this.#engine.storage.begin(this.#timeout + TIMEOUT_MARGIN, this.#command.interruptions === 0);
    this.#hasBegun = true;
    return tx;
  }

  /** A call that was queued when the attempt ended must not begin a transaction that nobody would end. */
  async #transaction(): Promise<OpenStorageTransaction> {
    this.#checkOpen();
    this.#tx ??= this.#begin();
    return this.#tx;
  }

  get #inOrder(): Savepoints {
    this.#savepoints ??= new Savepoints(async (query) => {
      const { db } = await this.#transaction();
      this.#askedForReadOnly ||= READ_ONLY.test(query.text);
      // Noted here, since the failure of a savepoint's rollback is not passed on.
      return (db.sendAsPg as SendAsPg)(query).catch((error: unknown) => {
        if (this.#isOpen) this.#noteOutage(error);
        throw error;
      });
    });
    return this.#savepoints;
  }

  #lendPool(): Pool {
    if (this.#engine.storage.dialect === 'mysql') return refusingPool(NOT_ON_MYSQL);
    return lendPool({
      send: (query) => this.#watch(() => this.#inOrder.sendAlone(query)),
      connect: () => this.#inOrder.connect((call) => this.#watch(call)),
    });
  }

  #call<T>(writes: () => boolean, work: (tx: OpenStorageTransaction) => Promise<T>): Promise<T> {
    return this.#watch(() => this.#inOrder.beside(writes, () => this.#transaction().then(work)));
  }

  /** A call whose statements are the engine's, so that what they lack is no fault of the handler. */
  #callEngine<T>(writes: boolean, work: (tx: OpenStorageTransaction) => Promise<T>): Promise<T> {
    return this.#call(
      () => writes,
      async (tx) => {
        try {
          return await work(tx);
        } catch (error) {
          if (lacksObjectOrGrant(error)) this.#outage ??= { error, blame: 'database' };
          throw error;
        }
      },
    );
  }
}
