// What the checker is given. Times are epoch milliseconds; the runner and the database share a clock.

/**
 * `parcel` can restart, and `order` has a second key. `tally` has a table of its own and one owner, and halts where the
 * others dead-letter.
 */
export const SAGA_TYPES = ['parcel', 'order', 'tally'] as const;
export type SagaType = (typeof SAGA_TYPES)[number];

/**
 * `opened` starts an instance, `closed` ends it and `reopened` restarts it; they go to the event store, as `stored` does.
 * The rest go to capture: `keyed` names only a second key, and `added` has a type that only the latest deploy handles.
 */
export type Kind = 'opened' | 'reopened' | 'stored' | 'closed' | 'captured' | 'keyed' | 'added';

/**
 * What an event asks of its handler, beside being listed. What is `stuck` fails for longer than `start-timeout`, `claim`
 * takes the second key in place of the start, and the database refuses the state of `unsavable` and the command of `unsendable`.
 * A `deadly` one kills its process until it has lost an attempt, and a `reckless` one whenever a slow command runs beside it.
 * `reserve` sends the event's legs, and `compensate` and `forget` settle their undos. `pad` makes the state large enough for
 * its history to be compact.
 */
export type Op =
  | QuickOp
  | 'none'
  | 'pad'
  | 'send'
  | 'send-flaky'
  | 'send-refused'
  | 'send-slow'
  | 'send-deadly'
  | 'send-reckless'
  | 'send-large'
  | 'route'
  | 'ask'
  | 'publish'
  | 'schedule'
  | 'schedule-flaky'
  | 'schedule-stuck'
  | 'schedule-large'
  | 'cancel'
  | 'reserve'
  | 'compensate'
  | 'forget'
  | 'claim'
  | 'claim-stuck'
  | 'stuck'
  | 'large'
  | 'unsavable'
  | 'unsendable'
  | 'slow'
  | 'flaky'
  | 'mends'
  | 'poison'
  | 'deadly'
  | 'filtered'
  | 'unreadable'
  | 'anonymous';

/**
 * Each sends two quick commands in the default lane. One that `writes` books and replies, and a `pooled` one does so through
 * `ctx.pool`. The others only publish, and the database refuses the reply of one that `clashes` or is `unstorable`.
 */
export const QUICK_OPS = {
  'quick-writes': { first: 'writes', second: 'writes' },
  'quick-replies': { first: 'replies', second: 'replies' },
  'quick-mixed': { first: 'writes', second: 'replies' },
  'quick-pooled': { first: 'replies', second: 'pooled' },
  'quick-clashes': { first: 'clashes', second: 'replies' },
  'quick-unstorable': { first: 'unstorable', second: 'replies' },
} as const;
export type QuickOp = keyof typeof QUICK_OPS;
export const isQuick = (op: string): op is QuickOp => op in QUICK_OPS;
export const REFUSED_WAYS = ['clashes', 'unstorable'];

/** Between a command's id and a random end, in the id of a reply that is all that its command did. */
export const REPLY_MARK = '/reply-';

/** The database refuses a row that holds this, and its error has it too. */
export const REFUSED = 'chaos_refuses';

/** A planned failure is logged as what became of its message, command or group. Any other error is the engine's. */
export const PLANNED_ERROR = /failed for good|breaker has opened/;

/** What makes a message large is this, over and over. */
export const BALLAST = 'ballast.';

/**
 * Commands that call the provider. The saga compensates when a `Flight` fails, only lists a failed `Hotel`, and does not
 * hear of a failed `Car`. Those three have an undo. A `Receipt` is detached.
 */
export const LEG_TYPES = ['Flight', 'Hotel', 'Car', 'Receipt'] as const;
export const UNDO_TYPE = 'Release';

export const GROUPS = { Flight: 'airline', Hotel: 'hotels', Car: 'cars', Receipt: 'desk', [UNDO_TYPE]: 'desk' };
/** Of the airline, the hotels and the cars. */
export const LIMITS = { maxInFlight: 3, perSecond: 10, breakerFailures: 3 };
/** How long a `later` leg asks to wait. */
export const POSTPONEMENT = 400;

export interface Leg {
  readonly type: (typeof LEG_TYPES)[number];
  readonly lane?: string;
  /** A `flaky` one fails once, a `later` one asks once to wait, and a `broken` one fails until the operator mends it. */
  readonly op: 'none' | 'flaky' | 'refused' | 'broken' | 'later' | 'later-for-all';
  readonly delay: number;
}

const LEG_MARK = '/leg';
export const legId = (messageId: string, index: number): string => `${messageId}${LEG_MARK}${index}`;
export const undoId = (commandId: string): string => `${commandId}/undo`;
/** It holds for a leg's undo and its failure too. */
export const isOfLeg = (id: string): boolean => id.includes(LEG_MARK);
/** The same, for SQL. */
export const LIKE_LEG = `like '%${LEG_MARK}%'`;

/** The type of the recurrence's events. */
export const TICK = 'tick';
export const MINUTE = 60_000;

export interface Planned {
  readonly id: string;
  readonly kind: Kind;
  readonly op: Op;
  /** Of the deadline that it sets, or of its slow handler. */
  readonly delay: number;
  readonly legs?: readonly Leg[];
  /** It was committed between these two. */
  sentAt?: number;
  ackedAt?: number;
}

/** Ends the id of each instance that will be restarted. */
export const RESTARTS = 'r';

/** One instance's events, in the order they are published. */
export interface Story {
  readonly sagaType: SagaType;
  readonly sagaId: string;
  readonly events: Planned[];
}

/** The events that take the instance's second key. */
export function claimsOf({ events }: Story): Planned[] {
  const claims = events.filter(({ op }) => op.startsWith('claim'));
  return claims.length > 0 ? claims : events.filter(({ kind }) => kind === 'opened');
}

/** Ends the id of an entry that a patch added. */
export const PATCHED = '/patched';

/** What the producers and the operator did. */
export class Acknowledged {
  readonly stories = new Map<string, Story>();
  /** Asked for, whether or not an answer came. */
  readonly skipped = new Set<string>();
  readonly terminated = new Set<string>();
  /** The terminated instances that were to be compensated. */
  readonly compensated = new Set<string>();
  /** How often the operator tried each dead-lettered command again. */
  readonly retried = new Map<string, number>();
  /** How often each event was accepted for redelivery. It is 0 if that was only asked for. */
  readonly redelivered = new Map<string, number>();
  /** The entry of each patch that was asked for, and whether it was accepted. */
  readonly patched = new Map<string, boolean>();
  /** How many saves had committed when `pause` answered, and before `resume` was asked for. */
  readonly pauses: { sagaType: SagaType; first: number; last: number }[] = [];
  /** From when `pause` answered until `resume` was asked for, and when that answered. */
  readonly groupPauses: { group: string; from: number; until: number; resumedAt: number }[] = [];
  /** Times all through which the cars' breaker was open. */
  readonly openBreakers: { from: number; until: number }[] = [];
  /** The recurrence's first occurrence, and a time by which it had caught up. */
  recurrence?: { first: number; caughtUpTo: number };
}

/** A committed write to an instance. `seen` is null for its removal. */
export interface Save {
  readonly sagaId: string;
  readonly seen: readonly string[] | null;
  readonly ended: boolean;
  /** One step of the save before it, from the history. A save that restarts an instance shows nothing of its last life. */
  readonly isStep: boolean;
  readonly at: number;
}

export interface Skip {
  readonly messageId: string;
  readonly sagaId: string | null;
  readonly topic: string;
  readonly reason: string;
  readonly at: number;
}

/** A command that took effect, or a routed one that reached its queue. */
export interface Booking {
  readonly sagaId: string;
  readonly commandId: string;
  readonly attempt: number;
  /** Of a command that did nothing else. */
  readonly replyId?: string | null;
}

/** An attempt that a message or a command lost. */
export interface Failure {
  readonly messageId: string;
  readonly attempt: number;
  readonly error: string;
  readonly at: number;
}

/** A command killed its process. It wrote this down first. */
export interface Death {
  readonly commandId: string;
  /** The other commands whose handlers were running there. */
  readonly beside: readonly { commandId: string; attempt: number }[];
  readonly at: number;
}

/** One run of a leg's or an undo's handler, as it wrote it down. One whose process died has no end. */
export interface Call {
  readonly commandId: string;
  readonly type: string;
  readonly undoes?: string | null;
  readonly start: number;
  readonly end?: number;
  readonly outcome?: 'done' | 'failed' | 'later' | 'later-for-all';
}

/** A claim on a leg began, in place of none or of one that had run out, or it ended and left the leg in the outbox. */
export interface ClaimChange {
  readonly commandId: string;
  readonly kind: 'made' | 'taken over' | 'ended';
  /** When a new claim runs out. */
  readonly dueAt: number | null;
  readonly error: string | null;
  readonly at: number;
}

/** An event of the recurrence was stored `at`. */
export interface Tick {
  readonly occurrence: number;
  readonly at: number;
}

/** What the database saw, each list in the order written. */
export interface Observed {
  readonly saves: Iterable<Save>;
  readonly skips: Iterable<Skip>;
  readonly ledger: Iterable<Booking>;
  readonly failures: Iterable<Failure>;
  readonly claims: Iterable<ClaimChange>;
  readonly ticks: readonly Tick[];
  readonly deaths?: Iterable<Death>;
  readonly calls?: readonly Call[];
}
