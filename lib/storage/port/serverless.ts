import type { GroupsRequest, Sender } from './groups.js';
import type { Claimed, WithGroups } from './outbox.js';

export interface SlotRequest {
  readonly name: string;
  readonly worker: string;
  readonly timeout: number;
  /** It has had no answer yet, and so takes the place of whoever is waiting. */
  readonly isNew: boolean;
}

/** `relieved` is held with a successor waiting. `lost` is neither held nor waited for. */
export type SlotState = 'held' | 'relieved' | 'waiting' | 'lost';

export interface WakeRequest extends GroupsRequest {
  /** An unanswered wake is repeated after `timeout`, which doubles each time, up to 32 times its length. */
  readonly sagas: readonly (Sender & { readonly timeout: number })[];
  /** For each saga type. */
  readonly limit: number;
}

export interface Lane {
  readonly sagaType: string;
  readonly sagaId: string;
  readonly lane: string | null;
}

/** A lane, and the type of the command that is first in it. */
export interface WokenLane extends Lane {
  readonly type: string;
}

export interface Wake extends WokenLane {
  readonly seq: number;
  /** When it will be repeated. With `seq`, this identifies the wake. */
  readonly until: number;
}

export interface Woken extends WithGroups {
  readonly wakes: readonly Wake[];
  /** Another call may find others. */
  readonly more: boolean;
}

export interface LaneClaimRequest extends Partial<GroupsRequest> {
  readonly claim: string;
  readonly lanes: readonly (Lane & { readonly generation: number; readonly leaseTimeout: number })[];
}

export interface LaneClaimed extends Claimed {
  /** Of the command behind the one claimed, or of the one that was left because its group is restricted. */
  readonly nextType?: string | null | undefined;
}

/** For workers that live for minutes, and commands that reach them through a queue. */
export interface ServerlessOperations {
  holdSlot(request: SlotRequest): Promise<SlotState>;
  /** Gives a worker's slot to its successor, or frees it. `leave` does this too, and passes its partitions along. */
  passSlot(worker: string): Promise<void>;
  /** Marks due commands that are first in their lane and whose group is not restricted. */
  wakeCommands(request: WakeRequest): Promise<Woken>;
  /** Some of the commands of these types whose wakes are on their way: at most `limit` of each. */
  findWoken(sagaTypes: readonly string[], types: readonly string[], limit: number): Promise<WokenLane[]>;
  /** Makes commands due again, for wakes that could not be sent. */
  cancelWakes(wakes: readonly Wake[]): Promise<void>;
  /** Claims the first command of each lane, if it is due or woken, and answers for each in order. `more` if others are behind it. */
  claimNextCommands(request: LaneClaimRequest): Promise<LaneClaimed[]>;
  /** Keeps the last good values of a source of settings, as JSON. */
  keepSettings(source: string, json: string): Promise<void>;
  readKeptSettings(source: string): Promise<string | null>;
}
