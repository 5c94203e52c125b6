// Judges a finished run from what was acknowledged and what the database saw. It shares no code with the engine.
import { checkGroups } from './group-checker.js';
import { checkLegs, type Step } from './leg-checker.js';
import {
  type Acknowledged,
  type Booking,
  type Call,
  claimsOf,
  type Failure,
  isOfLeg,
  isQuick,
  MINUTE,
  type Observed,
  PATCHED,
  type Planned,
  QUICK_OPS,
  REFUSED,
  REFUSED_WAYS,
  type Save,
  type Skip,
  type Story,
} from './record.js';
import { count, groupBy, ROUNDING, type Rule, type Verdict } from './verdict.js';

export interface Terms {
  readonly startTimeout: number;
  readonly leaseTimeout: number;
  /** No worker died or lost a lease, so only a handler's own failure may use an attempt. */
  readonly isDeathless?: boolean;
}

interface Entry {
  readonly id: string;
  readonly attempt: number;
  readonly dueAt: number | undefined;
  /** When it was first saved. */
  readonly at: number;
}

const NEVER_STORED = ['unsavable', 'unsendable'];
const NEVER_APPLIED = ['poison', 'filtered', 'unreadable', 'anonymous', ...NEVER_STORED];
/** The name of a count. */
export const PUBLISHED = 'events published by handlers';
const DIED = /process died/;

const laneOf = ({ kind }: Planned): string =>
  kind === 'keyed' ? 'key' : kind === 'captured' || kind === 'added' ? 'capture' : 'event-store';

const isStart = ({ kind }: Planned): boolean => kind === 'opened' || kind === 'reopened';
const idOf = (entry: string): string => entry.split(' ')[0];

/** The commands of the default lane that an op sends, each with what it is to do. */
function commandsOf(op: string): Record<string, string> {
  if (isQuick(op)) return QUICK_OPS[op];
  if (op.startsWith('send')) return { first: op, second: 'send' };
  return op === 'route' ? { first: op, second: op } : op === 'ask' ? { first: op } : {};
}

const REPLYING = ['ask', 'writes', 'pooled', 'replies'];
const NEVER_BOOKED = ['send-refused', ...REFUSED_WAYS];
const BOOKED_AS = {
  route: 'commands routed',
  writes: 'commands that wrote and replied',
  pooled: 'commands that wrote and replied, through ctx.pool on PostgreSQL',
  replies: 'commands that only replied',
};

class InstanceCheck {
  readonly #story: Story;
  readonly #acknowledged: Acknowledged;
  readonly #terms: Terms;
  readonly #verdict: Verdict;
  readonly #skips: Skip[];
  readonly #ledger: Booking[];
  readonly #planned: Map<string, Planned>;
  readonly #entries: Entry[] = [];
  readonly #steps: Step[] = [];
  /** From each start or restart to the removal that followed it. `endedAfter` counts the entries before the end. */
  readonly #lives: { from: number; until: number; endedAt: number; endedAfter?: number }[] = [];

  constructor(story: Story, seen: { skips: Skip[]; ledger: Booking[] }, acknowledged, terms: Terms, verdict: Verdict) {
    this.#story = story;
    this.#skips = seen.skips;
    this.#ledger = seen.ledger;
    this.#acknowledged = acknowledged;
    this.#terms = terms;
    this.#verdict = verdict;
    this.#planned = new Map(story.events.filter(({ ackedAt }) => ackedAt).map((event) => [event.id, event]));
  }

  run(saves: readonly Save[], calls: readonly Call[], patches: readonly [string, boolean][]): void {
    this.#replay(this.#withLastLives(saves));
    const caused = this.#checkCommands();
    this.#checkEvents(caused);
    this.#checkPatches(new Map(patches));
    this.#checkOrder();
    this.#checkRestart();
    this.#checkDeadlines(caused);
    checkLegs({
      sagaId: this.#story.sagaId,
      steps: this.#steps,
      ledger: this.#ledger,
      skips: this.#skips,
      calls,
      acknowledged: this.#acknowledged,
      wasDropped: (skip) => this.#wasDropped(skip),
      fail: (rule, text) => this.#fail(rule, text),
      count: (name) => this.#count(name),
    });
  }

  #fail(rule: Rule, text: string): void {
    const listed = this.#entries.map(({ id }) => id.replace(this.#story.sagaId, '')).join(' ');
    this.#verdict.violations.push({ rule, text: `${text} (${this.#story.sagaType} ${this.#story.sagaId}: ${listed})` });
  }

  #count(name: string): void {
    count(this.#verdict, name);
  }

  #placeOf(id: string): number {
    return this.#entries.findIndex((entry) => entry.id === id);
  }

  #isInTurn(id: string): boolean {
    return !this.#acknowledged.redelivered.has(id);
  }

  /** Puts before a save that both ended and restarted the instance the state in which it ended. */
  #withLastLives(rows: readonly Save[]): Save[] {
    const saves: Save[] = [];
    for (const [index, row] of rows.entries()) {
      const next = rows[index + 1];
      if (!row.isStep) saves.push(row);
      else if (next?.isStep && next.seen.length === 1)
        saves.splice(-1, 0, { ...row, ended: true, at: saves.at(-1).at });
    }
    return saves;
  }

  /** Each save must extend the one before it, or restart an instance that has ended. */
  #replay(saves: readonly Save[]): void {
    let before: readonly string[] | null = null;
    for (const { seen, ended, at } of saves) {
      const isRestart = seen && this.#planned.get(idOf(seen[0]))?.kind === 'reopened' && seen[0] !== before?.[0];
      if (isRestart && before && this.#lives.at(-1).endedAt < Infinity) {
        this.#count('instances restarted');
        before = null;
      }
      if (!before) this.#lives.push({ from: at, until: Infinity, endedAt: Infinity });
      const life = this.#lives.at(-1);
      if (!seen) {
        this.#count('instances removed');
        if (at + ROUNDING < life.endedAt) this.#fail('retention', 'An active instance was removed');
        for (const each of this.#lives) each.until = Math.min(each.until, at);
        before = null;
        continue;
      }
      if (before?.some((entry, index) => seen[index] !== entry))
        this.#fail('lost-update', `[${before}] was overwritten with [${seen}]`);
      for (const text of seen.slice(before?.length ?? 0)) {
        const [id, attempt, dueAt] = text.split(' ');
        this.#entries.push({ id, attempt: Number(attempt), dueAt: dueAt ? Number(dueAt) : undefined, at });
        const event = this.#planned.get(id);
        const kind = event?.kind;
        this.#steps.push({ id, event, hasEnded: life.endedAfter !== undefined });
        if (kind === 'reopened' && life.endedAfter !== undefined)
          this.#fail('lost-update', `${id} began no fresh instance`);
        if (kind === 'closed') life.endedAfter ??= this.#entries.length;
      }
      if (ended && life.endedAt === Infinity) {
        if (life.endedAfter === undefined && !this.#acknowledged.terminated.has(this.#story.sagaId))
          this.#fail('true-reason', 'The instance ended, though nothing ended it');
        if (life.endedAfter === undefined) this.#steps.push('terminated');
        life.endedAt = at;
        life.endedAfter ??= this.#entries.length;
      }
      if (!ended && life.endedAfter !== undefined) this.#fail('lost-update', 'An ended instance is active');
      before = seen;
    }
  }

  #wasDropped({ messageId, reason }: Skip): boolean {
    const { skipped, terminated } = this.#acknowledged;
    return reason === 'operator'
      ? skipped.has(messageId)
      : reason === 'terminated' && terminated.has(this.#story.sagaId);
  }

  /** Gives the events that handlers must have published. */
  #checkCommands(): Planned[] {
    const caused: Planned[] = [];
    const sent = new Map<string, string>();
    for (const { id, at } of this.#entries) {
      const { op = 'none', sentAt } = this.#planned.get(id) ?? {};
      const event = { kind: 'captured', op: 'none', delay: 0, sentAt: sentAt ?? at } as const;
      if (op === 'publish') caused.push({ ...event, id: `${id}/published` });
      for (const [nth, does] of Object.entries(commandsOf(op))) {
        sent.set(`${id}/${nth}`, does);
        const booked = REPLYING.includes(does) && this.#ledger.find(({ commandId }) => commandId === `${id}/${nth}`);
        if (booked) caused.push({ ...event, id: booked.replyId ?? `${booked.commandId}/reply` });
      }
    }

    // A queue drops repeats by their id. A send can also be on its way when an operator drops its command.
    const own = this.#ledger.filter(({ commandId }) => !isOfLeg(commandId));
    const ledger = own.filter(
      ({ commandId: id }, index) =>
        sent.get(id) !== 'route' ||
        (index === own.findIndex(({ commandId }) => commandId === id) &&
          !this.#skips.some(({ messageId }) => messageId === id)),
    );
    for (const [id, op] of sent) {
      const booked = ledger.filter(({ commandId }) => commandId === id);
      const failed = this.#entries.filter((entry) => entry.id === `${id}/failed`).length;
      // A failure that finds its instance ended goes back to the outbox, so that skip is not the command's fate.
      const dropped = this.#skips.filter(({ messageId, reason }) => messageId === id && reason !== 'ended');
      const fates = `booked ${booked.length}, compensated ${failed} and dropped ${dropped.length} times`;
      if (booked.length + failed + dropped.length !== 1) this.#fail('command-once', `${id} was ${fates}`);
      else if (NEVER_BOOKED.includes(op) ? booked.length : failed)
        this.#fail('command-once', `${id} (${op}) was ${fates}`);
      if (!dropped.every((skip) => this.#wasDropped(skip))) this.#fail('true-reason', `Nobody dropped ${id}`);
      if (this.#terms.isDeathless && booked.some(({ attempt }) => attempt !== (op === 'send-flaky' ? 2 : 1)))
        this.#fail('attempts', `${id} (${op}) was booked at attempt ${booked[0].attempt}`);
      const done = BOOKED_AS[op] ?? 'commands booked';
      this.#count(booked.length ? done : failed ? 'commands compensated' : 'commands dropped');
    }

    const order = [...sent.keys()];
    let last = -1;
    for (const { commandId } of ledger) {
      const place = order.indexOf(commandId);
      if (place < 0) this.#fail('command-once', `${commandId} was booked, but no saved step sent it`);
      else if (place < last) this.#fail('command-order', `${commandId} was booked after ${order[last]}`);
      last = Math.max(last, place);
    }
    for (const { id } of this.#entries) {
      if (id.endsWith('/failed') && !isOfLeg(id) && !sent.has(id.slice(0, -'/failed'.length)))
        this.#fail('command-once', `${id} is the failure of a command that no saved step sent`);
    }
    return caused;
  }

  #checkEvents(caused: readonly Planned[]): void {
    for (const _ of caused) this.#count(PUBLISHED);
    const expected = new Map([...this.#planned, ...caused.map((event) => [event.id, event] as const)]);
    for (const [id, event] of expected) {
      const applied = this.#entries.filter((entry) => entry.id === id);
      const skips = this.#skips.filter(({ messageId }) => messageId === id);
      // Each redelivery gives it one more fate. One whose answer was lost may have done so too.
      const redeliveries = this.#acknowledged.redelivered.get(id);
      const fates = applied.length + skips.length;
      const untrue = skips.find((skip) => !this.#isTrue(skip, event));
      if (redeliveries) this.#count('events redelivered');
      if (redeliveries === undefined ? fates !== 1 : fates <= redeliveries || applied.length > 1) {
        const reasons = skips.map(({ reason }) => reason);
        this.#fail(
          'exactly-once',
          `${id} (${event.kind}) was applied ${applied.length} times and skipped [${reasons}]`,
        );
      } else if (untrue) {
        this.#fail('true-reason', `${id} (${event.kind}, ${event.op}) was skipped as "${untrue.reason}"`);
      } else if (applied[0] && NEVER_APPLIED.includes(event.op)) {
        this.#fail('exactly-once', `${id} (${event.op}) was applied`);
      } else if (this.#terms.isDeathless && applied[0]?.attempt > (event.op === 'flaky' ? 2 : 1)) {
        this.#fail('attempts', `${id} (${event.op}) was applied at attempt ${applied[0].attempt}`);
      }
      if (event.kind === 'keyed' && this.#waitedForClaim(event, applied[0]))
        this.#count('events held past start-timeout for a waiting claim');
      this.#count(skips[0] && !applied[0] ? `events skipped: ${skips.at(-1).reason}` : 'events applied');
    }
    const listed = this.#entries.map(({ id }) => id).filter((id) => !/\/(fired|failed|patched)$/.test(id));
    const skipped = this.#skips.filter(({ topic }) => topic === 'capture' || topic === 'event-store');
    for (const id of [...listed, ...skipped.map(({ messageId }) => messageId)])
      if (!expected.has(id)) this.#fail('exactly-once', `${id} was delivered, but never committed`);
  }

  #checkPatches(patched: ReadonlyMap<string, boolean>): void {
    const saved = this.#entries.map(({ id }) => id).filter((id) => id.endsWith(PATCHED));
    for (const [place, id] of saved.entries()) {
      this.#count('patches saved');
      if (!patched.has(id) || saved.indexOf(id) !== place) this.#fail('exactly-once', `${id} was saved unasked`);
    }
    for (const [id, wasAccepted] of patched)
      if (wasAccepted && !saved.includes(id)) this.#fail('lost-update', `${id} was accepted, and never saved`);
  }

  #waitedForClaim({ ackedAt }: Planned, applied: Entry | undefined): boolean {
    return applied?.at > ackedAt + this.#terms.startTimeout && claimsOf(this.#story)[0]?.op.startsWith('claim');
  }

  #isTrue(skip: Skip, event: Planned): boolean {
    const { reason, at } = skip;
    const { startTimeout } = this.#terms;
    if (reason === 'filtered') return event.op === 'filtered';
    if (reason === 'ended')
      return ['opened', 'closed'].includes(event.kind) && this.#lives.some(({ endedAt }) => endedAt <= at + ROUNDING);
    if (reason !== 'no-instance' && reason !== 'start-timeout') return this.#wasDropped(skip);

    // Only the event store carries starts, so its events are never held, and the others always are.
    if (isStart(event) || (reason === 'no-instance') !== (laneOf(event) === 'event-store')) return false;
    const heldUntil = event.sentAt + startTimeout;
    if (reason === 'start-timeout' && at + ROUNDING < heldUntil) return false;
    const { events } = this.#story;
    const cameInTime = (start: Planned): boolean =>
      reason === 'no-instance' ? events.indexOf(start) < events.indexOf(event) : start.ackedAt + ROUNDING < heldUntil;
    // Any start or claim that came in time, however long it then waited, must be of an instance that retention has removed since.
    return (event.kind === 'keyed' ? claimsOf(this.#story) : events.filter(isStart))
      .filter((start) => this.#isInTurn(start.id) && cameInTime(start))
      .flatMap(({ id }) => this.#entries[this.#placeOf(id)] ?? [])
      .every((entry) => this.#lives.findLast(({ from }) => from <= entry.at).until <= at + ROUNDING);
  }

  #checkOrder(): void {
    const latest = new Map<string, Planned>();
    const { events } = this.#story;
    for (const { id } of this.#entries) {
      const event = this.#planned.get(id);
      if (!event || !this.#isInTurn(id)) continue;
      const previous = latest.get(laneOf(event));
      if (previous && events.indexOf(previous) > events.indexOf(event))
        this.#fail('order', `${id} was applied after ${previous.id}`);
      latest.set(laneOf(event), event);
    }
  }

  /** Another topic's event that was committed with a restart or after it is not for the ended instance. */
  #checkRestart(): void {
    const restart = this.#story.events.find(({ kind }) => kind === 'reopened');
    if (!restart || !this.#isInTurn(restart.id)) return;
    const place = this.#placeOf(restart.id);
    const { endedAfter } = this.#lives.findLast((life) => life.endedAfter <= place) ?? {};
    if (endedAfter === undefined || !this.#lives.some(({ from }) => from === this.#entries[place].at)) return;
    for (const { id } of this.#entries.slice(endedAfter, place)) {
      const event = this.#planned.get(id);
      if (event?.sentAt >= restart.sentAt && laneOf(event) !== 'event-store')
        this.#fail('order', `${id} went to the instance that ${restart.id} replaced`);
    }
  }

  #checkDeadlines(caused: readonly Planned[]): void {
    let pending: Entry | undefined;
    for (const [place, entry] of this.#entries.entries()) {
      if (entry.id.endsWith('/fired')) {
        this.#count('deadlines fired');
        if (entry.id === `${pending?.id}/fired`) this.#checkFiring(pending, entry, place, caused);
        else this.#fail('deadline-once', `${entry.id} had already fired, or been moved or cancelled`);
        pending = undefined;
      }
      const isEnd = this.#lives.some(({ endedAfter }) => endedAfter === place + 1);
      if (entry.dueAt !== undefined) pending = entry;
      if (isEnd || this.#planned.get(entry.id)?.op === 'cancel') pending = undefined;
    }
    if (pending && !this.#skips.some((skip) => skip.topic === 'deadline' && this.#wasDropped(skip)))
      this.#fail('deadline-once', `The deadline that ${pending.id} set never fired`);
  }

  #checkFiring(set: Entry, fired: Entry, place: number, caused: readonly Planned[]): void {
    const { sentAt = 0, delay = 0, op } = this.#planned.get(set.id) ?? {};
    const earliest = Math.max(set.dueAt, sentAt + delay);
    if (fired.at + ROUNDING < earliest) this.#fail('deadline-early', `${fired.id} was ${earliest - fired.at} ms early`);
    if (this.#terms.isDeathless && fired.attempt > (op === 'schedule-flaky' ? 2 : 1))
      this.#fail('attempts', `${fired.id} took effect at attempt ${fired.attempt}`);

    const earlier = [...this.#planned.values()].filter(({ ackedAt }) => ackedAt + ROUNDING < set.dueAt);
    const outstanding = this.#entries
      .filter((entry, index) => index <= this.#entries.indexOf(set) || entry.at + ROUNDING < set.dueAt)
      .flatMap((entry) => caused.filter(({ id }) => id.startsWith(`${entry.id}/`) && id.includes('/reply')));
    for (const { id } of [...earlier, ...outstanding])
      if (this.#placeOf(id) > place && this.#isInTurn(id))
        this.#fail('deadline-overtakes', `${fired.id} overtook ${id}`);
  }
}

/** The database's refusal of a row is the failure of the message that wrote it, and of no other. */
function checkRefusals({ stories }: Acknowledged, failures: Map<string, Failure[]>, verdict: Verdict) {
  for (const [id, own] of failures) {
    const [eventId, nth] = id.split('/');
    const { op: cause = 'none' } = stories.get(id.split('.')[0])?.events.find((event) => event.id === eventId) ?? {};
    const op = nth ? commandsOf(cause)[nth] : cause;
    // A command can also fail by its timeout.
    if (REFUSED_WAYS.includes(op)) {
      if (own.some(({ error }) => error.includes(REFUSED))) count(verdict, `replies refused: ${op}`);
      continue;
    }
    const isRefused = NEVER_STORED.includes(op);
    const wrong = own.find(({ error }) => !DIED.test(error) && error.includes(REFUSED) !== isRefused);
    if (wrong) verdict.violations.push({ rule: 'blame', text: `${id} (${op}) failed with "${wrong.error}"` });
    else if (isRefused) count(verdict, 'rows refused');
  }
}

/** A command that was running beside one that killed the process keeps its attempt. */
function checkDeaths({ deaths = [] }: Observed, failures: Map<string, Failure[]>, terms: Terms, verdict: Verdict) {
  for (const { commandId: killer, beside, at } of deaths) {
    count(verdict, 'deaths by a command');
    for (const { commandId, attempt } of beside) {
      count(verdict, 'commands beside a death');
      // After that, a second claim can have run out through another fault, while the command ran alone.
      const until = at + terms.leaseTimeout * 1.5;
      if (failures.get(commandId)?.some((lost) => lost.attempt === attempt && lost.at > at && lost.at < until))
        verdict.violations.push({
          rule: 'blame',
          text: `${commandId} lost attempt ${attempt} when ${killer} killed the process`,
        });
    }
  }
}

/** Each minute from the first is published once, in order, and not before its time. */
function checkOccurrences({ recurrence }: Acknowledged, { ticks }: Observed, verdict: Verdict) {
  if (!recurrence) return;
  const fail = (text: string) => verdict.violations.push({ rule: 'occurrence-once', text });
  let next = recurrence.first;
  for (const { occurrence, at } of ticks) {
    count(verdict, 'occurrences published');
    if (occurrence !== next) fail(`The occurrence at ${occurrence} was published when that at ${next} was next`);
    if (at + ROUNDING < occurrence) fail(`The occurrence at ${occurrence} was ${occurrence - at} ms early`);
    next = occurrence + MINUTE;
  }
  if (next <= recurrence.caughtUpTo) fail(`The occurrence at ${next} was never published`);
}

export function check(acknowledged: Acknowledged, observed: Observed, terms: Terms): Verdict {
  const verdict: Verdict = { violations: [], counts: {} };
  const saves = groupBy(observed.saves, ({ sagaId }) => sagaId);
  const ledger = groupBy(observed.ledger, ({ sagaId }) => sagaId);
  // Every id but a deadline's begins with its instance's.
  const skips = groupBy(observed.skips, (skip) =>
    skip.topic === 'deadline' ? skip.sagaId : skip.messageId.split('.')[0],
  );
  const { calls = [], claims } = observed;
  const callsOf = groupBy(calls, ({ commandId }) => commandId.split('.')[0]);
  const patches = groupBy(acknowledged.patched, ([id]) => id.split('.')[0]);

  for (const [sagaId, story] of acknowledged.stories) {
    const seen = { skips: skips.get(sagaId) ?? [], ledger: ledger.get(sagaId) ?? [] };
    new InstanceCheck(story, seen, acknowledged, terms, verdict).run(
      saves.get(sagaId) ?? [],
      callsOf.get(sagaId) ?? [],
      patches.get(sagaId) ?? [],
    );
  }
  for (const sagaId of new Set([...saves.keys(), ...ledger.keys(), ...skips.keys()])) {
    if (!acknowledged.stories.has(sagaId))
      verdict.violations.push({
        rule: 'exactly-once',
        text: `${sagaId} was delivered to, but nothing was committed for it`,
      });
  }
  const failures = groupBy(observed.failures, ({ messageId }) => messageId);
  checkRefusals(acknowledged, failures, verdict);
  checkDeaths(observed, failures, terms, verdict);
  checkGroups(acknowledged, { calls, claims, failures, leaseTimeout: terms.leaseTimeout }, verdict);
  checkOccurrences(acknowledged, observed, verdict);
  for (const { sagaType, first, last } of acknowledged.pauses) {
    if (last !== first)
      verdict.violations.push({
        rule: 'pause',
        text: `${last - first} saves of ${sagaType} committed while it was paused`,
      });
  }
  return verdict;
}
