import { isDeepStrictEqual } from 'node:util';
import { setAside } from '../delivery/deliver.js';
import type { Barrier, Partition } from '../delivery/model.js';
import { advance, routePage } from '../delivery/page.js';
import { cohorts } from '../delivery/partition.js';
import type { SagaRules } from '../delivery/rules.js';
import type { Member, Poll } from '../storage/port/consumers.js';
import { commit, hasChanges } from './commit.js';
import { type Engine, requireRules } from './engine.js';
import { type Care, HandlerRunner } from './handler-runner.js';
import type { Loop } from './loop.js';
import { findMended } from './mended.js';
import { PartitionLease } from './partition-lease.js';
import { barriersOf, planPage, readyRows } from './plan-page.js';
import { KeyBarrier } from './second-keys.js';

/** One worker's consumer of one saga type. A step is one page: read, load, deliver, commit. */
export class Consumer implements Loop {
  readonly name: string;
  readonly wakesOn = 'consumers';
  readonly #engine: Engine;
  readonly #member: Member;
  readonly #lease: PartitionLease;
  readonly #runner: HandlerRunner;
  readonly #keyBarrier = new KeyBarrier();
  #unnumbered = false;
  /** The groups of partitions that have yet to be read in this round. */
  #cohorts: number[][] = [];
  #pages = 0;

  constructor(engine: Engine, member: Member) {
    this.name = `saga/${member.sagaType}`;
    this.#engine = engine;
    this.#member = member;
    this.#lease = new PartitionLease(engine.storage, member);
    this.#runner = new HandlerRunner(() => engine.wakeups.emit('consumers'));
  }

  /** A handler that outlived its page is still running. */
  get isBusy(): boolean {
    return this.#runner.busy.length > 0;
  }

  async step(signal: AbortSignal): Promise<number> {
    const { storage } = this.#engine;
    const rules = requireRules(this.#engine, this.#member.sagaType);
    const { settings } = rules;
    await this.#lease.keep(
      settings,
      this.#runner.busy.map(({ partition }) => partition),
    );

    const barrier = this.#unnumbered ? await storage.numberEvents() : null;
    const cohort = this.#cohorts.shift() ?? null;
    const busy = this.#runner.busy.map(({ sagaId }) => sagaId);
    const poll = await storage.readPage({
      ...this.#member,
      maxRows: settings.batchSize,
      maxBytes: storage.pageBytes,
      cohort,
      busy,
    });
    const rebalances = this.#lease.notice(poll);
    const works = poll.partitions.length > 0 && !poll.stopped && this.#runner.room(rules) > 0;
    this.#unnumbered = poll.unnumbered && works;

    const fresh = poll.unnumbered ? barrier : { at: poll.snapshotAt, heads: poll.heads };
    const moved = works && (await this.#lease.during(settings, () => this.#page(rules, poll, cohort, fresh, signal)));
    if (moved || rebalances || this.#unnumbered) return 0;
    return Math.min(settings.pollingInterval, this.#lease.timeToRenewal || settings.leaseTimeout / 10);
  }

  async stop(): Promise<void> {
    this.#runner.stop();
    await this.#lease.release();
  }

  /** Gives whether there may be more to do at once. */
  async #page(
    rules: SagaRules,
    poll: Poll,
    cohort: number[] | null,
    fresh: Barrier | null,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { storage } = this.#engine;
    await this.#keyBarrier.advance(storage, rules.type, poll, fresh);
    const passedAt = barriersOf(poll, this.#keyBarrier.passedAt);
    const ready = readyRows(poll, passedAt);
    if (poll.partitions.some(({ blocked, partition }) => blocked && ready.some((row) => row.partition === partition))) {
      const mended = await findMended(storage, rules);
      if (mended.length > 0) return storage.rewind(rules.type, mended).then(() => true);
    }

    const reading = poll.partitions.filter(
      ({ blocked, partition }) => !blocked && (cohort?.includes(partition) ?? true),
    );
    const { arrivals, blocked } = routePage(rules, reading, poll.events);
    // Taking turns, so that slow handlers on one side cannot starve the other.
    const turns = await planPage(this.#engine, rules, poll, {
      arrivals,
      ready,
      passedAt,
      queuesFirst: this.#pages++ % 2 === 0,
    });
    const blamed = new Set<string>();
    const { taken, changes } = await this.#runner.deliver(rules, poll.now, turns, {
      signal,
      maxBytes: storage.pageBytes,
      care: this.#care(poll, blamed),
    });

    const done = turns.slice(0, taken);
    const left = [...arrivals.slice(done.filter(({ arrival }) => arrival).length), ...blocked];
    const advanced = new Map(
      advance(reading, poll.through ?? poll.heads, left, fresh).map((each) => [each.partition, each]),
    );
    const isWhole = taken === turns.length && left.length === blocked.length && !signal.aborted;
    const partitions = poll.partitions.map((before): Partition => {
      const after =
        advanced.get(before.partition) ?? (advance([before], before.checkpoints, [], fresh)[0] as Partition);
      const isCleared = isWhole && (before.blocked || advanced.has(before.partition));
      return isCleared
        ? { ...after, suspect: false, died: [] }
        : { ...after, died: after.died.filter((id) => !blamed.has(id)) };
    });

    const quieted = done.flatMap(({ due, subject }) =>
      due && !subject.undelivered.some(({ seq }) => seq === due.seq) ? due : [],
    );
    const touched = new Set(
      [...[...changes.values()].filter(hasChanges), ...quieted].map(({ partition }) => partition),
    );
    const changed = partitions.filter((after, index) => {
      const before = poll.partitions[index] as Partition;
      // A newer barrier is worth a write only if something waits for it.
      const awaitsBarrier = poll.due.some(
        (row) => row.partition === after.partition && row.afterBarrier && !row.secondKey,
      );
      const compared = awaitsBarrier ? after : { ...after, passedAt: before.passedAt, barrier: before.barrier };
      return touched.has(after.partition) || !isDeepStrictEqual(before, compared);
    });

    const guards = {
      ...this.#member,
      epoch: poll.epoch,
      by: 'consumer',
      partitions: changed,
      quieted: quieted.map(({ seq }) => seq),
    } as const;
    const wrote = await commit(this.#engine, guards, changes, {
      instead: (subject) => setAside(rules, poll.now, subject, done),
      refuse: (error) => this.#runner.refuse(error),
    });

    const groups = cohorts(partitions, rules.settings.batchSize);
    if (groups.length < 2) this.#cohorts = [];
    else if (this.#cohorts.length === 0) this.#cohorts = groups.map((group) => group.map(({ partition }) => partition));
    return wrote || groups.length > 1 || cohort !== null;
  }

  #care({ partitions }: Poll, blamed: Set<string>): Care {
    const died = new Set(partitions.flatMap((partition) => partition.died));
    return {
      suspect: new Set(partitions.filter(({ suspect }) => suspect).map(({ partition }) => partition)),
      hasDied: ({ message: { id } }) => died.has(id) && Boolean(blamed.add(id)),
      record: (partition, messageId) => this.#engine.storage.recordAttempt(this.#member, partition, messageId),
    };
  }
}
