// Runs commands on Lambda. lib/runtime/commands/README.md gives the claim protocol, and what each failure does.

import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { SQSRecord } from 'aws-lambda';
import { groupOf } from '../../definition/groups.js';
import { HeldClaims } from '../../runtime/commands/held-claims.js';
import type { Engine } from '../../runtime/engine/engine.js';
import type { Generations } from '../../runtime/engine/generations.js';
import { groupTerms } from '../../runtime/engine/group-terms.js';
import { errorFields } from '../../runtime/engine/log.js';
import { type Loop, runLoops } from '../../runtime/loops/loop.js';
import type { ClaimedCommand } from '../../storage/port/outbox.js';
import { longestCommand } from '../deployment/lambda-limits.js';
import { BatchSlots } from './batch-slots.js';
import { LaneClaims } from './lane-claims.js';
import { runGroup } from './run-group.js';
import { type LaneWake, WakeMessage } from './wake-message.js';

/** Time kept for the claim before a handler and the settlement after it. More leaves an invocation's end unused; less risks a kill. */
const COMMAND_OVERHEAD = 2000;
/** Of each type, among which an invocation that is held up picks. More makes it less likely that two pick the same. */
const WOKEN_TO_PICK_FROM = 20;

export interface Budget {
  /** Aborts when the invocation must wind up. */
  readonly signal: AbortSignal;
  /** The milliseconds until then. */
  timeLeft(): number;
}

/** One batch of wakes, as the commands function runs it. */
export class WokenBatch {
  readonly #engine: Engine;
  readonly #generations: Generations;
  readonly #budget: Budget;
  readonly #onRun: () => void;
  readonly #claims: HeldClaims;
  readonly #slots: BatchSlots;
  readonly #lanes: LaneClaims;
  /** Work that no message of the batch stands for. If it fails, its commands fall due and are woken again. */
  readonly #extras = new Set<Promise<void>>();
  /** When each running handler started, and each restricted group that is being run. Oldest first. */
  readonly #startedAt = new Map<ClaimedCommand | string, number>();

  /** `onRun` is called after each command, whatever came of it. */
  constructor(engine: Engine, generations: Generations, budget: Budget, onRun: () => void = () => {}) {
    this.#onRun = onRun;
    this.#engine = engine;
    this.#generations = generations;
    this.#budget = budget;
    this.#claims = new HeldClaims(engine, generations, [...generations.keys()], budget.signal);
    this.#slots = new BatchSlots(engine);
    this.#lanes = new LaneClaims(engine, this.#claims, this.#slots, () => this.#hasTime());
    setMaxListeners(0, budget.signal);
  }

  /** Gives the records that SQS should offer again. A command that fails is not one: the outbox retries it. */
  async run(records: readonly SQSRecord[]): Promise<SQSRecord[]> {
    const inOrder = new Map<string | undefined, SQSRecord[]>();
    for (const record of records) {
      const id = record.attributes.MessageGroupId;
      inOrder.set(id, [...(inOrder.get(id) ?? []), record]);
    }
    const done = new AbortController();
    const loops = runLoops(this.#engine, [this.#renewals(), this.#spareSlots()], done.signal, false);
    const left = await Promise.all([...inOrder.values()].map((some) => this.#runRecords(some)));
    while (this.#extras.size > 0) await Promise.all(this.#extras);
    done.abort();
    await loops;
    return left.flat();
  }

  /** Messages with one FIFO id keep their order only if all that follow a failed one fail too. */
  async #runRecords(records: readonly SQSRecord[]): Promise<SQSRecord[]> {
    for (const [index, { body, messageId }] of records.entries()) {
      try {
        const wake = WakeMessage.parse(JSON.parse(body));
        // The relay wakes a group again for as long as it has room.
        if ('group' in wake) this.#runGroup(wake.group);
        else if (!(await this.#runLane(wake))) return records.slice(index);
      } catch (error) {
        this.#engine.log.warn({ messageId, ...errorFields(error) }, 'A queue message failed and will be offered again');
        return records.slice(index);
      }
    }
    return [];
  }

  #hasTime(): boolean {
    return this.#budget.timeLeft() > longestCommand(this.#engine.app, this.#engine.settings) + COMMAND_OVERHEAD;
  }

  /** Runs a lane's due commands in order. False if there was no time for the first. */
  async #runLane({ sagaType, sagaId, lane = null, type = '' }: LaneWake): Promise<boolean> {
    // This code does not run that saga type, as during a deploy. The command falls due again, and gets a new wake.
    if (!this.#generations.has(sagaType)) return true;

    // The next command is claimed here, not woken through the queue: Lambda stops a long chain of such messages as recursion.
    for (let next: string | null | undefined = type, isFirst = true; typeof next === 'string'; isFirst = false) {
      const group = groupOf(this.#engine.app, next);
      const claimed = await this.#lanes.claim({ sagaType, sagaId, lane }, group);
      if (!claimed) return !isFirst;
      const { commands, nextType } = claimed;
      const [command] = commands;
      if (!command && nextType) this.#runGroup(groupOf(this.#engine.app, nextType));
      if (command) await this.#runCommand(command, group);
      next = command && nextType;
    }
    return true;
  }

  /** Runs a command in a slot that `group` has taken, and frees the slot. */
  async #runCommand(command: ClaimedCommand, group: string): Promise<void> {
    const startedAt = performance.now();
    this.#startedAt.set(command, startedAt);
    await this.#claims.run(command, () => {
      this.#startedAt.delete(command);
      this.#lanes.notePace(group, performance.now() - startedAt);
      this.#slots.release(group);
    });
    this.#onRun();
  }

  #runGroup(group: string): void {
    if (this.#startedAt.has(group)) return;
    this.#startedAt.set(group, performance.now());
    const run = runGroup(group, {
      claims: this.#claims,
      slots: this.#slots,
      signal: this.#budget.signal,
      pollingInterval: this.#claims.pollingInterval,
      hasTime: () => this.#hasTime(),
      start: (command) => this.#runCommand(command, group),
    });
    this.#addExtra(run.finally(() => this.#startedAt.delete(group)));
  }

  #addExtra(work: Promise<unknown>): void {
    const extra: Promise<void> = work
      .catch((error: unknown) =>
        this.#engine.log.warn(errorFields(error), 'A claim failed. Its commands will be woken again'),
      )
      .then(() => void this.#extras.delete(extra));
    this.#extras.add(extra);
  }

  #renewals(): Loop {
    return {
      name: 'claims',
      step: async () => {
        await this.#claims.renew();
        return this.#claims.renewalInterval;
      },
      stop: async () => {},
    };
  }

  /**
   * One group's hanging handlers, or its limited backlog, can fill every invocation that the queue is allowed. Other groups'
   * wakes then wait in the queue, so an invocation that is held up fetches their commands itself, for the slot that it keeps free.
   */
  #spareSlots(): Loop {
    const isHeldUp = (): boolean => {
      const [since = Infinity] = this.#startedAt.values();
      return performance.now() - since > this.#claims.pollingInterval / 2 && this.#hasTime();
    };
    const step = async (): Promise<number> => {
      const { view, pollingInterval } = this.#claims;
      const absent = groupTerms(this.#engine).filter(({ name }) => this.#slots.running(name) === 0);
      if (absent.length === 0 || !isHeldUp()) return pollingInterval / 2;
      const types = absent.flatMap((group) => group.types);
      const woken = await this.#engine.storage.findWoken([...this.#generations.keys()], types, WOKEN_TO_PICK_FROM);
      await view.refresh();
      // The batch may have ended meanwhile.
      if (!isHeldUp()) return pollingInterval / 2;
      for (const { name } of absent)
        if (view.waiting.includes(name) && view.allowance(name).room > 0) this.#runGroup(name);
      const picked = woken.length > 0 && woken[randomInt(woken.length)];
      if (!picked) return pollingInterval / 2;
      const run = this.#runLane(picked);
      this.#addExtra(run);
      await run;
      return woken.length > 1 ? 0 : pollingInterval / 2;
    };
    return { name: 'spare-slots', step, stop: async () => {} };
  }
}
