import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { groupOf } from '../../definition/groups.js';
import { MAX_WAIT } from '../../runtime/commands/claimed-ahead.js';
import type { HeldClaims } from '../../runtime/commands/held-claims.js';
import type { Engine } from '../../runtime/engine/engine.js';
import type { Lane, LaneClaimed } from '../../storage/port/serverless.js';
import type { BatchSlots } from './batch-slots.js';

/** For each group, how long its last command kept a slot. It outlives an invocation, so the next can claim its whole batch at once. */
const paces = new WeakMap<Engine, Map<string, number>>();

/** Claims the commands of an invocation's lanes in few calls, since over the Data API each is billed. */
export class LaneClaims {
  readonly #engine: Engine;
  readonly #claims: HeldClaims;
  readonly #slots: BatchSlots;
  readonly #hasTime: () => boolean;
  readonly #paces: Map<string, number>;
  #nextCall: { readonly lanes: Lane[]; readonly replies: Promise<LaneClaimed[]> } | undefined;

  constructor(engine: Engine, claims: HeldClaims, slots: BatchSlots, hasTime: () => boolean) {
    this.#engine = engine;
    this.#claims = claims;
    this.#slots = slots;
    this.#hasTime = hasTime;
    this.#paces = paces.get(engine) ?? new Map();
    paces.set(engine, this.#paces);
  }

  notePace(group: string, took: number): void {
    this.#paces.set(group, took);
  }

  /** Waits for a slot of `group`, and claims a lane's first command. The slot stays taken if there is one. Null if no time is left. */
  async claim(lane: Lane, group: string): Promise<LaneClaimed | null> {
    const slot = this.#slots.wait(group);
    const likelyWait = ((this.#paces.get(group) ?? Infinity) * this.#slots.waiting) / this.#slots.size;
    let claimed: LaneClaimed | null = null;
    try {
      if (likelyWait < MAX_WAIT / 2 && this.#hasTime()) claimed = await this.#claimAhead(lane, slot);
      await slot;
      if (this.#hasTime()) claimed ??= await this.#claimWithOthers(lane);
      return claimed;
    } finally {
      if (!claimed?.commands.length) void slot.then(() => this.#slots.release(group));
    }
  }

  /** Null if it has given the command back, because the slot is late or the command may no longer start. */
  async #claimAhead(lane: Lane, slot: Promise<void>): Promise<LaneClaimed | null> {
    const late = sleep(MAX_WAIT, false, { ref: false });
    const claimed = await this.#claimWithOthers(lane);
    const [command] = claimed.commands;
    if (!command) return claimed;
    const isInTime = await Promise.race([slot.then(() => true), late]);
    const isRestricted = this.#claims.view.isRestricted(groupOf(this.#engine.app, command.type));
    if (isInTime && this.#hasTime() && !isRestricted) return claimed;
    await this.#claims.giveBack(command);
    return null;
  }

  /** Lanes that ask in the same turn of the event loop share a call. */
  async #claimWithOthers(lane: Lane): Promise<LaneClaimed> {
    this.#nextCall ??= this.#gather();
    const { lanes, replies } = this.#nextCall;
    const place = lanes.push(lane) - 1;
    try {
      return (await replies)[place] as LaneClaimed;
    } catch (error) {
      if (lanes.length === 1) throw error;
      // The fault may be another lane's.
      return (await this.#claims.claimNext([lane]))[0] as LaneClaimed;
    }
  }

  #gather(): { lanes: Lane[]; replies: Promise<LaneClaimed[]> } {
    const lanes: Lane[] = [];
    const replies = setImmediate().then(() => {
      this.#nextCall = undefined;
      return this.#claims.claimNext(lanes);
    });
    return { lanes, replies };
  }
}
