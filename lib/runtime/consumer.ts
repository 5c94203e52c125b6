import { setAside } from '../delivery/deliver.js';
import type { InstanceChanges } from '../delivery/model.js';
import { type Arrival, routePage } from '../delivery/page.js';
import { afterCommit, changedPartitions } from '../delivery/progress.js';
import type { SagaRules } from '../delivery/rules.js';
import type { Due, Member, Poll } from '../storage/port/consumers.js';
import { hasChanges } from './commit.js';
import { type Engine, requireRules } from './engine.js';
import { type Care, HandlerRunner } from './handler-runner.js';
import type { Loop } from './loop.js';
import { findMended } from './mended.js';
import { covers, PageReader, type Reading } from './page-reader.js';
import { PartitionLease } from './partition-lease.js';
import { barriersOf, planPage, readyRows } from './plan-page.js';
import { Search, WHOLE_PAGE } from './search.js';
import { KeyBarrier } from './second-keys.js';
import { splitCommit } from './split-commit.js';

/** A commit that the next page has not waited for. */
interface Committing {
  readonly done: Promise<boolean>;
  /** The instances it writes; null when it may affect any. */
  readonly sagaIds: ReadonlySet<string | null> | null;
}

/** Whether these changes can stop the consumer or block a partition. */
function mayStop({ sagaId, failures }: InstanceChanges): boolean {
  return failures.some(({ decision }) => sagaId === null || decision === 'halt');
}

/**
 * One worker's consumer of one saga type. A step is one page: read, load, deliver, commit.
 * With a backlog, a page is delivered while the one before it commits. Two pages' commits never overlap, and one that fails
 * takes the page after it along.
 */
export class Consumer implements Loop {
  readonly name: string;
  readonly wakesOn = 'consumers';
  readonly #engine: Engine;
  readonly #member: Member;
  readonly #lease: PartitionLease;
  readonly #reader: PageReader;
  readonly #runner: HandlerRunner;
  readonly #keyBarrier = new KeyBarrier();
  readonly #search = new Search();
  #committing: Committing | undefined;
  #pages = 0;

  constructor(engine: Engine, member: Member) {
    this.name = `saga/${member.sagaType}`;
    this.#engine = engine;
    this.#member = member;
    this.#lease = new PartitionLease(engine.storage, member);
    this.#reader = new PageReader(engine.storage, member);
    this.#runner = new HandlerRunner(() => engine.wakeups.emit('consumers'));
  }

  /** A handler that outlived its page is still running. */
  get isBusy(): boolean {
    return this.#runner.busy.length > 0;
  }

  async step(signal: AbortSignal): Promise<number> {
    const rules = requireRules(this.#engine, this.#member.sagaType);
    const { settings } = rules;
    const reading =
      (this.#lease.timeToRenewal > 0 && (await this.#reader.takeAhead())) || (await this.#readAfresh(rules));
    const { poll } = reading;
    const rebalances = this.#lease.notice(poll);
    const works = poll.partitions.length > 0 && !poll.stopped && this.#runner.room(rules) > 0;
    const moved = works && (await this.#lease.during(settings, () => this.#page(rules, reading, signal)));
    if (moved || rebalances || (works && poll.unnumbered)) return 0;
    await this.#awaitCommit();
    return Math.min(settings.pollingInterval, this.#lease.timeToRenewal || settings.leaseTimeout / 10);
  }

  async stop(): Promise<void> {
    this.#runner.stop();
    await Promise.allSettled([this.#awaitCommit(), this.#reader.discard()]);
    await this.#lease.release();
  }

  async #awaitCommit(): Promise<boolean> {
    const committing = this.#committing;
    this.#committing = undefined;
    return committing?.done ?? false;
  }

  #busyIds(): string[] {
    return this.#runner.busy.map(({ sagaId }) => sagaId);
  }

  async #readAfresh({ settings }: SagaRules): Promise<Reading> {
    await this.#reader.discard();
    await this.#awaitCommit();
    await this.#lease.keep(
      settings,
      this.#runner.busy.map(({ partition }) => partition),
    );
    return this.#reader.read(settings, this.#busyIds());
  }

  /** Gives whether there may be more to do at once. */
  async #page(rules: SagaRules, reading: Reading, signal: AbortSignal): Promise<boolean> {
    const { storage } = this.#engine;
    const { poll, cohort, fresh } = reading;
    await this.#keyBarrier.advance(storage, rules.type, poll, fresh);
    const passedAt = barriersOf(poll, this.#keyBarrier.passedAt);
    const ready = readyRows(poll, passedAt);
    if (await this.#rewindIfMended(rules, poll, ready)) return true;

    this.#reader.readAhead(rules.settings, this.#busyIds(), reading);
    const read = poll.partitions.filter((partition) => covers(reading, partition));
    const { arrivals, blocked } = routePage(rules, read, poll.events);
    if (this.#dependsOnCommit([...arrivals, ...ready])) await this.#awaitCommit();
    // Taking turns, so that slow handlers on one side cannot starve the other.
    const turns = await planPage(this.#engine, rules, poll, {
      arrivals,
      ready,
      passedAt,
      queuesFirst: this.#pages++ % 2 === 0,
    });
    const blamed = new Set<string>();
    const care = this.#care(poll, blamed);
    for (const partition of care.suspect) {
      if (!care.searched.has(partition) && turns.some(({ subject }) => subject.partition === partition))
        await care.record(partition, WHOLE_PAGE);
    }
    const { taken, changes } = await this.#runner.deliver(rules, poll.now, turns, {
      signal,
      maxBytes: storage.pageBytes,
      care,
    });

    const done = turns.slice(0, taken);
    const written = [...changes.values()].filter(hasChanges);
    const untaken = arrivals.slice(done.filter(({ arrival }) => arrival).length);
    const quieted = done.flatMap(({ due, subject }) =>
      due && !subject.undelivered.some(({ seq }) => seq === due.seq) ? due : [],
    );
    const isWhole = taken === turns.length && untaken.length === 0 && !signal.aborted;
    const partitions = changedPartitions(poll.partitions, {
      reading: read,
      through: poll.through ?? poll.heads,
      left: [...untaken, ...blocked],
      fresh,
      isWhole,
      searchEnds: this.#search.ends(
        poll,
        read.map(({ partition }) => partition),
        turns.slice(taken).flatMap(({ due }) => due ?? []),
      ),
      blamed,
      touched: new Set([...written, ...quieted].map(({ partition }) => partition)),
      awaiting: new Set(poll.due.filter((row) => row.afterBarrier && !row.secondKey).map((row) => row.partition)),
    });

    await this.#awaitCommit();
    const guards = {
      ...this.#member,
      epoch: poll.epoch,
      by: 'consumer',
      partitions,
      quieted: quieted.map(({ seq }) => seq),
    } as const;
    const committed = splitCommit(this.#engine, guards, changes, {
      instead: (subject) => setAside(rules, poll.now, subject, done),
      refuse: (error) => this.#runner.refuse(error),
    });
    // The next step awaits it, and meets its error there.
    committed.catch(() => {});
    const isContained = rules.spec.keys.length === 0 && written.every(({ moved }) => moved.length === 0);
    this.#committing = {
      done: committed,
      sagaIds: isContained ? new Set([...changes.keys()].map(({ sagaId }) => sagaId)) : null,
    };

    const flows = isWhole && !written.some(mayStop) && !arrivals.some(({ route }) => route.kind === 'broken');
    const isSpread = this.#reader.finish(afterCommit(poll.partitions, partitions), poll.epoch, flows, rules.settings);
    return this.#reader.isAhead || (await this.#awaitCommit()) || isSpread || cohort !== null;
  }

  #dependsOnCommit(work: readonly (Arrival | Due)[]): boolean {
    const sagaIds = this.#committing?.sagaIds;
    if (!sagaIds) return sagaIds === null;
    // A new event without an id has nothing stored to load.
    return work.some((item) => sagaIds.has(item.sagaId) && (item.sagaId !== null || 'seq' in item));
  }

  async #rewindIfMended(rules: SagaRules, { partitions }: Poll, ready: readonly Due[]): Promise<boolean> {
    const { storage } = this.#engine;
    if (!partitions.some(({ blocked, partition }) => blocked && ready.some((row) => row.partition === partition)))
      return false;
    await this.#awaitCommit();
    const mended = await findMended(storage, rules);
    if (mended.length > 0) await storage.rewind(rules.type, mended);
    return mended.length > 0;
  }

  #care({ partitions }: Poll, blamed: Set<string>): Care {
    const died = new Set(partitions.flatMap((partition) => partition.died));
    return {
      suspect: new Set(partitions.filter(({ suspect }) => suspect).map(({ partition }) => partition)),
      searched: new Set(partitions.filter(({ died }) => died.length > 0).map(({ partition }) => partition)),
      hasDied: ({ message: { id } }) => died.has(id) && Boolean(blamed.add(id)),
      record: async (partition, messageId) => {
        // A commit clears the record.
        await this.#committing?.done;
        await this.#engine.storage.recordAttempt(this.#member, partition, messageId);
      },
    };
  }
}
