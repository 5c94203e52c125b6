import { randomUUID } from 'node:crypto';
import { groupOf } from '../../definition/groups.js';
import { spacingOf } from '../../delivery/groups.js';
import type { Claim, Claimed, ClaimedCommand, ClaimRequest } from '../../storage/port/outbox.js';
import type { Lane, LaneClaimed } from '../../storage/port/serverless.js';
import { type Engine, requireRules } from '../engine/engine.js';
import type { Generations } from '../engine/generations.js';
import { groupSettings, groupTerms, sentTypes } from '../engine/group-terms.js';
import { RENEWALS } from '../loops/lease.js';
import { GroupView } from './group-view.js';
import { CommandRun } from './run-command.js';
import { Settlements } from './settlements.js';

/** The claims that a worker or a Lambda invocation holds, each from when it is made until its run ends. See README.md. */
export class HeldClaims {
  readonly view: GroupView;
  readonly #engine: Engine;
  readonly #generations: Generations;
  readonly #sagaTypes: readonly string[];
  readonly #stop: AbortSignal;
  readonly #settlements: Settlements;
  /** Each with when it was asked for. */
  readonly #held = new Map<ClaimedCommand, number>();

  /** `stop` aborts when the holder must wind up. */
  constructor(engine: Engine, generations: Generations, sagaTypes: readonly string[], stop: AbortSignal) {
    this.#engine = engine;
    this.#generations = generations;
    this.#sagaTypes = sagaTypes;
    this.#stop = stop;
    this.#settlements = new Settlements(engine, stop);
    this.view = new GroupView(engine, sagaTypes);
  }

  /** `claim` or `renew` must be called this often. */
  get renewalInterval(): number {
    return Math.min(...this.#sagaTypes.map((sagaType) => this.#terms(sagaType).leaseTimeout / RENEWALS));
  }

  get pollingInterval(): number {
    return Math.min(...this.#sagaTypes.map((type) => requireRules(this.#engine, type).settings.pollingInterval));
  }

  /** Claims due commands of the groups that are not restricted. The same call renews the claims that are held. */
  async claim(wanted: Pick<ClaimRequest, 'limit' | 'shares'>): Promise<Claimed> {
    return this.#hold(this.#engine.storage.claimCommands({ ...this.#request(), renew: this.#toRenew(), ...wanted }));
  }

  /** Claims up to `limit` of a restricted group's commands, as far as `view` shows room. They must start at once. */
  async claimInGroup(group: string, limit: number, noRetries = false): Promise<Claimed> {
    const { room, isProbe } = this.view.allowance(group);
    const { revision } = this.view.facts(group);
    const { rate } = groupSettings(this.#engine, group);
    const call = this.#engine.storage.claimInGroup({
      ...this.#request(),
      renew: this.#toRenew(),
      group,
      only: groupTerms(this.#engine).find(({ name }) => name === group)?.types ?? [],
      revision,
      limit: Math.min(limit, room),
      noRetries: noRetries && !isProbe,
      isProbe,
      spacing: rate ? spacingOf(rate) : undefined,
    });
    const claimed = await this.#hold(
      call.then((reply) => ({ ...reply, commands: reply.commands.map((each) => ({ ...each, isProbe })) })),
    );
    if (!claimed.more) this.view.noteClaim(group, revision);
    return claimed;
  }

  /** Claims the first command of each lane, in one call. */
  async claimNext(lanes: readonly Lane[]): Promise<LaneClaimed[]> {
    const call = this.#engine.storage.claimNextCommands({
      ...this.#request(),
      lanes: lanes.map((lane) => ({ ...lane, ...this.#terms(lane.sagaType) })),
    });
    return Promise.all(lanes.map((_, place) => this.#hold(call.then((replies) => replies[place] as LaneClaimed))));
  }

  async renew(): Promise<void> {
    if (this.#held.size > 0) await this.claim({ limit: 0 });
  }

  /**
   * Runs a claimed command to the end of its claim. Never throws.
   * It calls `freeSlot` once: at the end, or when all that is left is to store a success.
   */
  async run(command: ClaimedCommand, freeSlot: () => void): Promise<void> {
    let isFree = false;
    const freeOnce = (): void => {
      if (isFree) return;
      isFree = true;
      freeSlot();
    };
    await this.#run(command, this.#stop, freeOnce);
    freeOnce();
  }

  /** Ends a claim without running the command. It is not renewed meanwhile, so it runs out if this write fails. */
  giveBack(command: ClaimedCommand): Promise<void> {
    this.#held.delete(command);
    return this.#run(command, AbortSignal.abort(), () => {});
  }

  async #run(command: ClaimedCommand, stop: AbortSignal, freeSlot: () => void): Promise<void> {
    await new CommandRun(this.#engine, command, {
      generation: this.#generations.get(command.sagaType) as number,
      stop,
      view: this.view,
      askedAt: this.#held.get(command) ?? 0,
      settlements: this.#settlements,
      freeSlot,
    }).run();
    this.#held.delete(command);
    this.view.noteEnd(groupOf(this.#engine.app, command.type));
  }

  #request(): Omit<ClaimRequest, 'limit' | 'renew'> {
    return {
      claim: randomUUID(),
      sagas: this.#sagaTypes.map((sagaType) => this.#terms(sagaType)),
      groups: groupTerms(this.#engine),
    };
  }

  #toRenew(): Claim[] {
    return [...this.#held.keys()].map(({ seq, claim, sagaType }) => ({ seq, claim, sagaType }));
  }

  async #hold<Reply extends Claimed>(call: Promise<Reply>): Promise<Reply> {
    const askedAt = performance.now();
    const claimed = await this.view.hear(call);
    for (const command of claimed.commands) this.#held.set(command, askedAt);
    return claimed;
  }

  #terms(sagaType: string): ClaimRequest['sagas'][number] {
    const { leaseTimeout } = requireRules(this.#engine, sagaType).settings;
    const generation = this.#generations.get(sagaType) as number;
    return { sagaType, types: sentTypes(this.#engine, sagaType), generation, leaseTimeout };
  }
}
