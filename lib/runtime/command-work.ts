import type { CommandContext } from '../definition/command-handler.js';
import { causedBy, type NewEvent } from '../definition/envelope.js';
import { hasCode, SagalineError } from '../definition/errors.js';
import type { Metadata } from '../definition/message.js';
import type { ClaimedCommand } from '../storage/port/outbox.js';
import type { OpenStorageTransaction } from '../storage/port/storage.js';
import type { Engine } from './engine.js';
import { append, readStream, toCaptured } from './publisher.js';

/** The handler's own timeout comes first; the database's is for a process that is frozen. */
const TIMEOUT_MARGIN = 5000;

// `rollback to` a savepoint is fine.
const ENDS_TRANSACTION =
  /^(?:\s|;|--[^\n]*\n|\/\*(?:[^*]|\*(?!\/))*\*\/)*(?:begin|start|commit|end|abort|prepare\s+transaction|rollback(?!\s+(?:(?:work|transaction)\s+)?to\b))\b/i;

/** What one attempt at a command does to the database. It all commits with the command's removal, or none of it. */
export class CommandWork {
  readonly context: CommandContext;
  readonly #engine: Engine;
  readonly #command: ClaimedCommand;
  readonly #timeout: number;
  readonly #published: NewEvent[] = [];
  readonly #calls = new Set<Promise<unknown>>();
  #tx: Promise<OpenStorageTransaction> | undefined;
  #isOpen = true;
  #hasAppended = false;
  /** Set even if the handler catches it, since the transaction is gone either way. */
  outage: Error | undefined;

  constructor(engine: Engine, command: ClaimedCommand, signal: AbortSignal, timeout: number) {
    this.#engine = engine;
    this.#command = command;
    this.#timeout = timeout;
    const { app } = engine;
    const metadata: Metadata = JSON.parse(command.metadata);
    const inherited = causedBy(command.id, metadata);
    this.context = {
      commandId: command.id,
      saga: { type: command.sagaType, id: command.sagaId },
      metadata,
      attempt: command.attempts + 1,
      signal,
      db: {
        query: (sql, params) =>
          this.#call(async (tx) => {
            if (typeof sql !== 'string' || ENDS_TRANSACTION.test(sql)) {
              throw new SagalineError(
                'invalid-input',
                'ctx.db.query takes one SQL statement as a string, and its transaction commits when the handler returns. Leave out begin, commit and rollback.',
              );
            }
            return tx.db.query(sql, params);
          }),
      },
      // Kept for the last call, which saves a round trip and, often, the transaction.
      publish: async (events) => {
        this.#checkOpen();
        const list = toCaptured(app, events, inherited);
        for (const event of list) this.#published.push(event);
        return { ids: list.map(({ id }) => id) };
      },
      append: (stream, events, { expectedVersion } = {}) => {
        this.#hasAppended = true;
        return this.#call((tx) => append(app, tx, stream, events, { expectedVersion, inherited }));
      },
      readStream: (stream) => this.#call((tx) => readStream(app, tx, stream)),
    };
  }

  /** Waits for calls that the handler did not await, then takes no more. */
  async close(): Promise<void> {
    while (this.#calls.size > 0) await Promise.all(this.#calls);
    this.#isOpen = false;
  }

  async commit(generation: number): Promise<void> {
    const { storage, wakeups } = this.#engine;
    const tx = await this.#tx;
    await (tx ?? storage).settleCommand(this.#command, generation, { outcome: 'done', events: this.#published });
    await tx?.commit();
    if (this.#hasAppended || this.#published.length > 0) wakeups.emit('consumers');
  }

  async rollback(): Promise<void> {
    this.#isOpen = false;
    await this.#tx?.then(
      (tx) => tx.rollback(),
      () => {},
    );
  }

  #checkOpen(): void {
    if (this.#isOpen) return;
    throw new SagalineError(
      'invalid-input',
      'ctx was used after its handler had returned or timed out, so nothing is stored. Await that work in the handler.',
    );
  }

  async #call<T>(work: (tx: OpenStorageTransaction) => Promise<T>): Promise<T> {
    this.#checkOpen();
    this.#tx ??= this.#engine.storage.begin(this.#timeout + TIMEOUT_MARGIN);
    const call = this.#tx.then(work);
    this.#calls.add(call);
    try {
      return await call;
    } catch (error) {
      if (hasCode(error, 'database-unavailable') && this.#isOpen) this.outage ??= error;
      throw error;
    } finally {
      this.#calls.delete(call);
    }
  }
}
