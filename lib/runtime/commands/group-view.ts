import pLimit from 'p-limit';
import { describeError } from '../../definition/errors.js';
import { afterRun, excuses, type Signal } from '../../delivery/breaker.js';
import { backoff } from '../../delivery/failure.js';
import { type Allowance, allowanceOf, factsOf, type GroupFacts, type GroupsRead } from '../../delivery/groups.js';
import type { GroupsRequest } from '../../storage/port/groups.js';
import type { WithGroups } from '../../storage/port/outbox.js';
import { isGateOpen } from '../crashes/isolation.js';
import type { Engine } from '../engine/engine.js';
import { groupSettings, groupTerms } from '../engine/group-terms.js';

/** After a claim that got nothing though nobody else had claimed, as when the rows were locked. */
const MISS_DELAYS = { initialDelay: 5, maxDelay: 1000 };
/** Each lost change means that another was stored. After this many more than open the breaker, one failure adds nothing. */
const SPARE_CHANGES = 10;

/** What this process last heard of the groups. Every claim brings it up to date, and storage refuses one that it misled. */
export class GroupView {
  readonly #engine: Engine;
  readonly #sagas: GroupsRequest['sagas'];
  readonly #misses = new Map<string, { readonly count: number; readonly until: number }>();
  readonly #inTurn = pLimit(1);
  #read: GroupsRead | undefined;
  #askedAt = 0;
  #heardAt = 0;

  constructor(engine: Engine, sagaTypes: readonly string[]) {
    this.#engine = engine;
    this.#sagas = sagaTypes.map((sagaType) => ({ sagaType }));
  }

  /** The restricted groups that have a command due. */
  get waiting(): string[] {
    return (this.#read?.groups ?? [])
      .filter(({ isRestricted, hasDue }) => isRestricted && hasDue)
      .map(({ name }) => name);
  }

  /** Asked for each command that waits or ends, so it builds nothing. */
  isRestricted(group: string): boolean {
    return this.#read?.groups.some(({ name, isRestricted }) => isRestricted && name === group) ?? false;
  }

  facts(group: string): GroupFacts {
    return factsOf(this.#read, group);
  }

  allowance(group: string): Allowance {
    const allowance = allowanceOf(groupSettings(this.#engine, group), this.facts(group), this.#now);
    // While a handler runs isolated, claims would use up other workers' room, and then all start at once.
    const pause = isGateOpen() ? (this.#misses.get(group)?.until ?? 0) - performance.now() : Infinity;
    return allowance.room > 0 && pause > 0 ? { ...allowance, room: 0, readyIn: pause } : allowance;
  }

  /** Takes the groups from a call's reply, unless a later call has answered first. */
  async hear<Reply extends WithGroups>(call: Promise<Reply>): Promise<Reply> {
    const askedAt = performance.now();
    const reply = await call;
    if (askedAt >= this.#askedAt) {
      this.#read = reply.groups ?? undefined;
      this.#askedAt = askedAt;
      this.#heardAt = performance.now();
    }
    return reply;
  }

  async refresh(): Promise<GroupsRead> {
    const call = this.#engine.storage.readGroups({ sagas: this.#sagas, groups: groupTerms(this.#engine) });
    return (await this.hear(call.then((groups) => ({ groups })))).groups;
  }

  /** Call it after each claim in a group, with the revision that the claim was decided on. */
  noteClaim(group: string, revision: number): void {
    const count = (this.#misses.get(group)?.count ?? 0) + 1;
    if (this.facts(group).revision !== revision) this.#misses.delete(group);
    else this.#misses.set(group, { count, until: performance.now() + backoff(MISS_DELAYS, count) });
  }

  /** Call it when one of the group's runs has ended, which may be what its claims were missing. */
  noteEnd(group: string): void {
    this.#misses.delete(group);
  }

  /** Asks whether the group is paused or postponed. */
  async isHeldBack(group: string): Promise<boolean> {
    const read = await this.refresh();
    const { paused, postponedUntil } = factsOf(read, group);
    return paused || (postponedUntil ?? 0) > read.now;
  }

  async postpone(group: string, delay: number): Promise<void> {
    await this.#engine.storage.postponeGroup(group, delay);
    await this.refresh();
  }

  /** Tells the group's breaker how a run ended. True if the breaker spares the command its attempt. */
  async report(group: string, signal: Signal): Promise<boolean> {
    const settings = groupSettings(this.#engine, group);
    // So a success costs no call while the group is well.
    if (signal.kind === 'answered' ? this.facts(group).failures === 0 : settings.breakerFailures === 0) return false;
    const tell = async (): Promise<boolean | undefined> => {
      const read = await this.refresh();
      const before = factsOf(read, group);
      const after = afterRun(settings, before, signal, read.now);
      if (after !== before) {
        if (!(await this.#engine.storage.changeBreaker(group, before.breakerRevision, after))) return undefined;
        this.#logChange(group, before.openedAt, after.openedAt, after.error);
        // The change is stored, so a failure here must not have it made again.
        await this.refresh().catch(() => {});
      }
      return excuses(settings, after, read.now);
    };
    let isExcused = await tell();
    // Those that lost take turns, or runs that fail together would keep refusing each other's changes.
    for (let left = settings.breakerFailures + SPARE_CHANGES; isExcused === undefined && left > 0; left--)
      isExcused = await this.#inTurn(tell);
    return isExcused ?? excuses(settings, this.facts(group), this.#now);
  }

  /** Never throws: the command is done, and the next success tries again. */
  async reportSuccess(group: string): Promise<void> {
    await this.report(group, { kind: 'answered' }).catch((error: unknown) =>
      this.#engine.log.warn(
        { group, error: describeError(error) },
        "A success could not be told to its group's breaker",
      ),
    );
  }

  /** On the database's clock, and never ahead of it. */
  get #now(): number {
    return (this.#read?.now ?? 0) + performance.now() - this.#heardAt;
  }

  #logChange(group: string, before: number | null, after: number | null, error: string | null): void {
    const { log } = this.#engine;
    if (before === null && after !== null)
      log.error({ group, error }, "A group's breaker has opened. Its commands wait, and one at a time is tried");
    if (before !== null && after === null) log.info({ group }, "A group's breaker has closed");
  }
}
