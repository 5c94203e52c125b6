// A worker's loop for commands. README.md in this folder gives the claim protocol, and what each failure does.

import { setMaxListeners } from 'node:events';
import { groupOf } from '../../definition/groups.js';
import { mustWaitForSlot } from '../../delivery/slots.js';
import type { ClaimedCommand, Share } from '../../storage/port/outbox.js';
import type { Engine } from '../engine/engine.js';
import type { Generations } from '../engine/generations.js';
import { groupTerms } from '../engine/group-terms.js';
import type { Loop } from '../loops/loop.js';
import { ClaimedAhead, MAX_WAIT } from './claimed-ahead.js';
import { CommandSlots } from './command-slots.js';
import { HeldClaims } from './held-claims.js';

/** The number of a command's second attempt. Every later one is treated alike. */
const FIRST_RETRY = 2;

/** Runs commands straight from the outbox. A step claims as many as there soon will be room for, and renews the claims it holds. */
export class Outbox implements Loop {
  readonly name = 'outbox';
  readonly wakesOn = 'outbox';
  readonly #engine: Engine;
  /** The saga types that send commands. */
  readonly #senders: readonly string[];
  readonly #claims: HeldClaims;
  readonly #slots: CommandSlots;
  /** The commands that have a slot. */
  readonly #running = new Set<ClaimedCommand>();
  readonly #ahead = new ClaimedAhead();
  /** Until its claim has ended, each command that was started or is being given back. */
  readonly #runs = new Set<Promise<void>>();
  readonly #stopping = new AbortController();
  /** While there is no room for more commands, the database is not asked before this time, when claims must be renewed. */
  #renewAt = 0;

  constructor(engine: Engine, generations: Generations) {
    this.#engine = engine;
    this.#senders = [...engine.rules.values()].filter(({ spec }) => spec.sends.length > 0).map(({ type }) => type);
    this.#claims = new HeldClaims(engine, generations, this.#senders, this.#stopping.signal);
    this.#slots = new CommandSlots(engine);
    setMaxListeners(0, this.#stopping.signal);
  }

  async step(signal: AbortSignal): Promise<number> {
    // `stop` is called only after this step, which can be waiting for a connection that a handler holds. So handlers are told now.
    const abort = (): void => this.#stopping.abort();
    signal.addEventListener('abort', abort);
    return this.#claim().finally(() => signal.removeEventListener('abort', abort));
  }

  async #claim(): Promise<number> {
    const { view, renewalInterval, pollingInterval } = this.#claims;
    if (this.#senders.length === 0) return Infinity;

    this.#giveBack(MAX_WAIT);
    const ahead = this.#ahead.wanted;
    let more = false;
    if (performance.now() >= this.#renewAt || ahead.size > 0 || (this.#slots.free > 0 && this.#ahead.size === 0)) {
      this.#renewAt = performance.now() + Math.min(renewalInterval, pollingInterval);
      more = await this.#claimUnrestricted(ahead);
    }
    this.#fill();
    for (const group of view.waiting) await this.#claimRestricted(group);

    if (more && this.#slots.free > 0) return 0;
    // A group that has room and no slot is claimed when a command ends, which wakes this loop.
    const turns = view.waiting.length > 0 ? this.#share() : [];
    const readyIn = view.waiting.map((group) =>
      turns.includes(group) ? 0 : view.allowance(group).readyIn || Infinity,
    );
    return Math.ceil(
      Math.max(0, Math.min(this.#renewAt - performance.now(), ...readyIn, this.#ahead.size > 0 ? MAX_WAIT : Infinity)),
    );
  }

  async #claimUnrestricted(ahead: ReadonlyMap<string, number>): Promise<boolean> {
    const { free } = this.#slots;
    const waiting = this.#ahead.count();
    // While quick handlers keep every slot full, a group that has not run lately gets its turn only by waiting among them.
    const newcomer = ahead.size > 0 ? 1 : 0;
    const shares = groupTerms(this.#engine).flatMap(({ name: group, types }) => {
      const own = waiting.get(group) ?? 0;
      const room = Math.max(0, Math.min(Math.max(free, newcomer), this.#slots.headroom(group)) - own);
      const share: Share = {
        group,
        held: this.#slots.running(group) + own,
        limit: room + (ahead.get(group) ?? 0),
        noRetries: this.#retriesMustWait(group),
      };
      return types.map((type) => [type, share] as const);
    });
    const { commands, more } = await this.#claims.claim({
      limit: [...ahead.values()].reduce((sum, count) => sum + count, Math.max(free, newcomer)),
      shares: Object.fromEntries(shares),
    });
    for (const command of commands) this.#ahead.add({ command, group: groupOf(this.#engine.app, command.type) });
    return more;
  }

  async #claimRestricted(group: string): Promise<void> {
    const turns = this.#share().filter((each) => each === group).length;
    if (turns === 0 || this.#stopping.signal.aborted) return;
    // These start whatever they are, so one at a time is taken where retries could fill the last slot.
    const count = turns === this.#slots.free ? Math.max(1, turns - 1) : turns;
    const noRetries = this.#retriesMustWait(group);
    // Taken first, so that commands which wait ahead do not get them meanwhile.
    for (let taken = 0; taken < count; taken++) this.#slots.take(group);
    let unused = count;
    try {
      const { commands } = await this.#claims.claimInGroup(group, count, noRetries);
      unused -= commands.length;
      for (const command of commands) this.#start(command, group);
    } finally {
      while (unused-- > 0) this.#slots.release(group);
      this.#fill();
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#giveBack(0);
    await Promise.all(this.#runs);
  }

  /** A group with nothing running may have the last slot, or another's hanging retries would hold up its own. */
  #retriesMustWait(group: string): boolean {
    if (this.#slots.running(group) === 0) return false;
    const running = [...this.#running].map(({ attempts }) => ({ attempt: attempts + 1 }));
    return mustWaitForSlot(FIRST_RETRY, running, this.#slots.size);
  }

  readonly #mayStart = ({ attempts, type }: ClaimedCommand): boolean =>
    attempts === 0 || !this.#retriesMustWait(groupOf(this.#engine.app, type));

  /** Whose the free slots are, among the commands claimed ahead and the restricted groups that have room. */
  #share(): string[] {
    const { view } = this.#claims;
    const restricted = view.waiting.map((group) => [group, view.allowance(group).room] as const);
    return this.#slots.share(new Map([...this.#ahead.count(this.#mayStart), ...restricted]));
  }

  /** Starts what is claimed ahead. The slots that fall to a restricted group stay free, for the next step. */
  #fill(): void {
    // After a stall, an old claim may have run out. Another worker may then have run that command and its lane's next,
    // so starting it here would be out of order.
    this.#giveBack(MAX_WAIT);
    if (this.#stopping.signal.aborted) return;
    for (let hasStarted = true; hasStarted && this.#slots.free > 0 && this.#ahead.size > 0; ) {
      hasStarted = false;
      for (const group of this.#share()) {
        const command = this.#ahead.take(group, this.#mayStart);
        if (!command) continue;
        this.#slots.take(group);
        this.#start(command, group);
        hasStarted = true;
      }
    }
  }

  /** Its slot is taken already. */
  #start(command: ClaimedCommand, group: string): void {
    const { wakeups } = this.#engine;
    const freeSlot = (): void => {
      this.#running.delete(command);
      this.#slots.release(group);
      if (!this.#claims.view.isRestricted(group)) this.#ahead.noteFinished(group);
      this.#fill();
      if (this.#ahead.isLow) wakeups.emit('outbox');
    };
    this.#running.add(command);
    this.#track(this.#claims.run(command, freeSlot), () => {
      // Only the database knows what room that has made in a restricted group.
      if (this.#claims.view.isRestricted(group)) this.#renewAt = 0;
      wakeups.emit('outbox');
    });
  }

  #giveBack(age: number): void {
    for (const command of this.#ahead.takeUnwanted(age, (group) => this.#claims.view.isRestricted(group)))
      this.#track(this.#claims.giveBack(command));
  }

  #track(run: Promise<void>, onEnd?: () => void): void {
    this.#runs.add(run);
    run.then(() => {
      this.#runs.delete(run);
      onEnd?.();
    });
  }
}
