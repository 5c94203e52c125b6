import { type Delivered, setAside } from '../../delivery/deliver.js';
import { isReady } from '../../delivery/holds.js';
import type { InstanceChanges } from '../../delivery/model.js';
import { type Page, routePage } from '../../delivery/page.js';
import { hasReached } from '../../delivery/partition.js';
import { afterCommit, changedPartitions } from '../../delivery/progress.js';
import { type SagaRules, withFormerReads } from '../../delivery/rules.js';
import type { Due, Member, Poll } from '../../storage/port/consumers.js';
import type { Reads } from '../../storage/port/startup.js';
import { CrashSearch, PageCrashSearch } from '../crashes/crash-search.js';
import { type Engine, requireRules } from '../engine/engine.js';
import type { Loop } from '../loops/loop.js';
import { commit, hasChanges } from '../pages/commit.js';
import { HandlerRunner } from '../pages/handler-runner.js';
import type { Guards } from '../pages/write-page.js';
import { HoldEnds } from './hold-ends.js';
import { IdleCheckpoints } from './idle-checkpoints.js';
import { findNowReadable } from './now-readable.js';
import { PageCommit } from './page-commit.js';
import { covered, PageReader, type Reading } from './page-reader.js';
import { PartitionLease } from './partition-lease.js';
import { bytesOf, type PlannedItem, planPage } from './plan-page.js';
import { RestBetweenPages } from './rest-between-pages.js';

/** A page whose handlers have run. */
interface DeliveredPage extends Page, Delivered {
  readonly reading: Reading;
  readonly items: readonly PlannedItem[];
  readonly crashSearch: PageCrashSearch;
}

/** Whether these changes can stop the consumer or block a partition. */
function mayStop({ sagaId, failures }: InstanceChanges): boolean {
  return failures.some(({ decision }) => sagaId === null || decision === 'halt');
}

/**
 * One worker's consumer of one saga type. A step is one page: read, load, deliver, commit.
 * With a backlog the pages overlap. README.md in this folder says how, and what each failure does.
 */
export class Consumer implements Loop {
  readonly name: string;
  readonly wakesOn = 'consumers';
  readonly #engine: Engine;
  readonly #member: Member;
  readonly #lease: PartitionLease;
  readonly #reader: PageReader;
  readonly #runner: HandlerRunner;
  readonly #commit = new PageCommit();
  readonly #holdEnds: HoldEnds;
  readonly #idle = new IdleCheckpoints();
  readonly #crashSearch = new CrashSearch();
  readonly #rest = new RestBetweenPages();
  #pages = 0;

  constructor(engine: Engine, member: Member, draining = false) {
    this.name = `saga/${member.sagaType}`;
    this.#engine = engine;
    this.#member = member;
    this.#lease = new PartitionLease(engine.storage, member, draining);
    this.#reader = new PageReader(engine.storage, member);
    this.#holdEnds = new HoldEnds(engine.storage);
    this.#runner = new HandlerRunner(() => engine.wakeups.emit('consumers'));
  }

  /** A handler that outlived its page is still running. */
  get isBusy(): boolean {
    return this.#runner.busy.length > 0;
  }

  async step(signal: AbortSignal): Promise<number> {
    await this.#rest.take();
    try {
      return await this.#step(signal);
    } finally {
      if (!this.#reader.isAhead) this.#engine.pageMemory.resize(this, 0);
    }
  }

  async #step(signal: AbortSignal): Promise<number> {
    const startedAt = performance.now();
    const rules = requireRules(this.#engine, this.#member.sagaType);
    const { settings } = rules;
    this.#lease.noteFull(this.#runner.fullSince(rules));
    const reading =
      (this.#lease.timeToRenewal > 0 && (await this.#reader.takeAhead())) || (await this.#readAfresh(rules));
    if (!reading) return 0;
    const { poll } = reading;
    const rebalances = this.#lease.notice(poll);
    const works = poll.partitions.length > 0 && !poll.stopped && this.#runner.room(rules) > 0;
    const isIdle = this.#idle.mayLag(rules, this.#engine.settings, poll);
    const page = (): Promise<boolean> => this.#page(withFormerReads(rules, poll.reads as Reads), reading, signal);
    const moved = works && !isIdle && (await this.#lease.during(settings, page));
    const hasBacklog =
      !reading.newBarrier || poll.due.length > 0 || !hasReached(poll.through ?? poll.heads, poll.heads);
    this.#rest.note(startedAt, poll.heads.capture + poll.heads['event-store'], hasBacklog);
    if (moved || rebalances || (works && poll.unnumbered)) return 0;
    await this.#commit.end();
    const { timeToRenewal, timeToLook } = this.#lease;
    return Math.min(settings.pollingInterval, timeToLook, timeToRenewal || settings.leaseTimeout / 10);
  }

  async stop(): Promise<void> {
    this.#runner.stop();
    await Promise.allSettled([this.#commit.end(), this.#reader.discard()]);
    this.#engine.pageMemory.resize(this, 0);
    await this.#lease.release();
  }

  #busyIds(): string[] {
    return this.#runner.busy.map(({ sagaId }) => sagaId);
  }

  /** Null if other saga types' pages leave no memory for one before the leases need renewing. */
  async #readAfresh({ settings }: SagaRules): Promise<Reading | null> {
    const { pageMemory, storage } = this.#engine;
    await this.#reader.discard();
    await this.#commit.end();
    pageMemory.resize(this, 0);
    await this.#lease.keep(
      settings,
      this.#runner.busy.map(({ partition }) => partition),
    );
    const hasRoom = await pageMemory.reserve(this, storage.pageBytes, this.#lease.timeToRenewal);
    return hasRoom ? this.#reader.read(settings, this.#busyIds()) : null;
  }

  /** Gives whether there may be more to do at once. */
  async #page(rules: SagaRules, reading: Reading, signal: AbortSignal): Promise<boolean> {
    const { storage, pageMemory } = this.#engine;
    const { poll } = reading;
    const holdsAt = await this.#holdEnds.look(rules, poll, reading.newBarrier);
    const ready = poll.due.filter((row) => isReady(row, holdsAt));
    if (await this.#rewindIfReadable(rules, poll, ready)) return true;

    if (pageMemory.hasRoom) this.#reader.readAhead(rules.settings, this.#busyIds(), reading);
    const { arrivals, blocked } = routePage(rules, covered(reading), poll.events);
    if (this.#commit.affects([...arrivals, ...ready])) await this.#commit.end();
    // Due queues and new events go first on alternate pages, so that slow handlers of one cannot starve the other.
    const queuesFirst = this.#pages++ % 2 === 0;
    const items = await planPage(this.#engine, rules, poll, { arrivals, ready, holdsAt, queuesFirst });
    // The pages before and after it, which may be under way too, are taken to be of its size.
    pageMemory.resize(this, bytesOf(poll, items) * 2);

    const crashSearch = new PageCrashSearch(poll, async (partition, messageId) => {
      // The last page's commit would wipe this record, so it must end first.
      await this.#commit.wait();
      await storage.recordAttempt(this.#member, partition, messageId);
    });
    await crashSearch.recordPage(items);
    const delivered = await this.#runner.deliver(rules, poll.now, items, {
      signal,
      maxBytes: storage.pageBytes,
      crashSearch,
    });
    return this.#commitPage(rules, { reading, arrivals, blocked, items, crashSearch, ...delivered }, signal);
  }

  /** Begins a page's commit, and waits for it unless the next page can go ahead. */
  async #commitPage(rules: SagaRules, page: DeliveredPage, signal: AbortSignal): Promise<boolean> {
    const { reading, arrivals, items, taken, changes } = page;
    const { poll } = reading;
    const written = [...changes.values()].filter(hasChanges);
    const { guards, ranToEnd } = this.#guard(page, written, signal);

    await this.#commit.end();
    const committed = commit(this.#engine, guards, changes, {
      instead: setAside(rules, poll.now, items.slice(0, taken)),
      refuse: (error) => this.#runner.refusals.note(error),
    });
    this.#commit.begin(rules, changes, committed);

    const nextCanFollow = ranToEnd && !written.some(mayStop) && !arrivals.some(({ route }) => route.kind === 'broken');
    const after = afterCommit(poll.partitions, guards.partitions);
    const isSpread = this.#reader.finish(after, poll.epoch, nextCanFollow, rules.settings);
    return this.#reader.isAhead || (await this.#commit.end()) || isSpread || reading.onlyPartitions !== null;
  }

  /** What a page's commit checks and moves on, and whether the page ran to its end. */
  #guard(
    { reading, arrivals, blocked, items, taken, crashSearch }: DeliveredPage,
    written: readonly InstanceChanges[],
    signal: AbortSignal,
  ): { guards: Guards; ranToEnd: boolean } {
    const { poll, newBarrier } = reading;
    const read = covered(reading);
    const done = items.slice(0, taken);
    const untaken = arrivals.slice(done.filter(({ arrival }) => arrival).length);
    // A due row too far back in its queue to be loaded cannot move yet, and would be found again by every poll.
    const noLongerDue = done
      .filter(({ due, recipient }) => due && !recipient.undelivered.some(({ seq }) => seq === due.seq))
      .map(({ due }) => due as Due);
    const ranToEnd = taken === items.length && untaken.length === 0 && !signal.aborted;
    const partitions = changedPartitions(poll.partitions, {
      reading: read,
      through: poll.through ?? poll.heads,
      left: [...untaken, ...blocked],
      newBarrier,
      ranToEnd,
      searchEnds: this.#crashSearch.ends(
        poll,
        read.map(({ partition }) => partition),
        items.slice(taken).flatMap(({ due }) => due ?? []),
      ),
      blamed: crashSearch.blamed,
      touched: new Set([...written, ...noLongerDue].map(({ partition }) => partition)),
      awaiting: new Set(poll.due.filter((row) => row.afterBarrier && !row.secondKey).map((row) => row.partition)),
    });
    const seqs = noLongerDue.map(({ seq }) => seq);
    return { guards: { ...this.#member, epoch: poll.epoch, by: 'consumer', partitions, noLongerDue: seqs }, ranToEnd };
  }

  /** When code without a new generation can read a message that blocks a partition, it is read again in its place. */
  async #rewindIfReadable(rules: SagaRules, { partitions }: Poll, ready: readonly Due[]): Promise<boolean> {
    const { storage } = this.#engine;
    if (!partitions.some(({ blocked, partition }) => blocked && ready.some((row) => row.partition === partition)))
      return false;
    await this.#commit.end();
    const nowReadable = await findNowReadable(storage, rules);
    if (nowReadable.length > 0) await storage.rewind(rules.type, nowReadable);
    return nowReadable.length > 0;
  }
}
