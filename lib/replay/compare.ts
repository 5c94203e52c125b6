// Says how what a step did differs from what it would do now.

import type * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { decodeValue, encode } from '../definition/codec.js';
import { compareText } from '../definition/compare-text.js';
import { describeError } from '../definition/errors.js';
import type { SagaRules } from '../delivery/rules.js';
import type { State } from '../delivery/state.js';
import type { RecordedCommand, RecordedDeadline, RecordedMessage, StepDetail } from '../delivery/step-detail.js';
import { type Change, diff, maskUnstable, UNSTABLE } from './diff.js';
import { type Applied, MADE_UP, type Outcome } from './run-step.js';
import { type Step, upgraded } from './steps.js';

export interface Difference {
  readonly path: string;
  /** Follows "would", and is followed by the path unless that is one of `BARE_PATHS`. */
  readonly words: string;
  readonly isUnstable?: boolean;
  readonly values: { readonly recorded?: unknown; readonly replayed?: unknown; readonly error?: string };
}

/** What each list of effects does, in the report's words. */
const VERBS = { sent: 'send', published: 'publish', scheduled: 'set', cancelled: 'cancel', associated: 'associate' };
/** Each flag of a step, and what a step that has it does. */
const FLAGS = { started: 'start afresh', ended: 'end', compensated: 'compensate', forgotUndos: 'forget their undos' };

/** The paths that are about a whole step, and name no value. */
export const BARE_PATHS = ['routing', 'error', 'order', ...Object.keys(FLAGS)];

const RANDOM_UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

/** Data that the schema no longer reads stays as it is, and so shows where it differs. */
function upcastData(schema: z.ZodType | undefined, data: unknown): unknown {
  try {
    return schema && data !== undefined ? JSON.parse(encode('', schema, decodeValue('', schema, data))) : data;
  } catch {
    return data;
  }
}

/** A step's result as the local code would have stored it. Throws if that cannot read the state. */
export function upgradeRecord(rules: SagaRules, after: State, detail: StepDetail): Applied {
  const { sends, publishes, deadlines } = rules.spec;
  const upcast = <Message extends RecordedMessage>(
    message: Message,
    declared: typeof sends | typeof publishes,
  ): Message => ({
    ...message,
    data: upcastData(declared.find(({ type }) => type === message.type)?.schema, message.data),
  });
  const { sent = [], published = [], scheduled = [] } = detail;
  return {
    kind: 'applied',
    state: upgraded(rules, after),
    detail: {
      ...detail,
      sent: sent.map((each) => ({ ...upcast(each, sends), ...(each.undo && { undo: upcast(each.undo, sends) }) })),
      published: published.map((each) => upcast(each, publishes)),
      scheduled: scheduled.map((each) => ({ ...each, data: upcastData(deadlines[each.name], each.data) })),
    },
  };
}

function byName<Item>(items: readonly Item[], nameOf: (item: Item) => string): Record<string, Item[]> {
  const groups: Record<string, Item[]> = Object.create(null);
  for (const item of items) {
    groups[nameOf(item)] ??= [];
    groups[nameOf(item)]?.push(item);
  }
  return groups;
}

function sortedBy<Item>(items: readonly Item[] = [], keyOf: (item: Item) => string | undefined): readonly Item[] {
  if (items.length < 2) return items;
  return items.toSorted((a, b) => compareText(keyOf(a) ?? '', keyOf(b) ?? ''));
}

const typeOf = ({ type }: RecordedMessage): string => type;
const nameOf = ({ name }: { name: string }): string => name;
const keyOf = ({ key }: RecordedDeadline): string | undefined => key;

/** A result arranged so that like meets like, with no order where the engine keeps none. */
function arrange({ state, detail }: Applied, hasDeadlineData: boolean, withState: boolean): object {
  const { published = [], started, ended, compensated, forgotUndos } = detail;
  const sent = sortedBy<RecordedCommand>(detail.sent, ({ lane, detached, type }) => (detached ? `\0${type}` : lane));
  const scheduled = sortedBy(detail.scheduled, keyOf).map((each) => (hasDeadlineData ? each : { ...each, data: null }));
  return {
    state: withState ? JSON.parse(state) : null,
    sent: byName(sent, typeOf),
    published: byName(published, typeOf),
    scheduled: byName(scheduled, nameOf),
    cancelled: byName(sortedBy(detail.cancelled, keyOf), nameOf),
    associated: byName(
      sortedBy(detail.associated, ({ value }) => value),
      nameOf,
    ),
    order: [...sent, ...published].map(typeOf).join(', '),
    started,
    ended,
    compensated,
    forgotUndos,
  };
}

const toPath = (parts: Change['at']): string => toDotPath(parts).replace(/\[\d+\]/g, '[]');
const countOf = (items: unknown): number => (Array.isArray(items) ? items.length : 0);

/** A message's data follows its type, as in `Refund.cents`. What is not data follows a colon, as in `Refund:lane`. */
function nameEffect(
  verb: string,
  { at: [, name, , field, ...rest], recorded, replayed }: Change,
): Omit<Difference, 'values'> {
  if (name === undefined) return { path: verb, words: 'make different calls of' };
  if (field === undefined) {
    const [before, now] = [countOf(recorded), countOf(replayed)];
    const words = now === 0 ? `no longer ${verb}` : before === 0 ? `now ${verb}` : `${verb} a different number of`;
    return { path: String(name), words };
  }
  const inner = toPath(['_', ...rest.slice(field === 'undo' && rest[0] === 'data' ? 1 : 0)]).slice(1);
  return { path: `${name}${field === 'data' ? '' : `:${field}`}${inner}`, words: `${verb} a different` };
}

function nameChange(change: Change): Omit<Difference, 'values'> {
  const part = change.at[0] as string;
  if (part === 'state') return { path: toPath(change.at), words: 'leave a different' };
  if (part === 'order') return { path: part, words: 'send or publish in a different order' };
  if (part in VERBS) return nameEffect(VERBS[part as keyof typeof VERBS], change);
  return { path: part, words: `${change.replayed ? 'now' : 'no longer'} ${FLAGS[part as keyof typeof FLAGS]}` };
}

const isMadeUp = (value: unknown): boolean => typeof value === 'string' && value.startsWith(MADE_UP);

/** The engine's own ids are random. One that the saga chose is compared, since a provider may drop repeats by it. */
function isEngineId({ sagaId, message, before }: Step, { at, recorded, replayed }: Change): boolean {
  if (at.at(-1) !== 'id' || !isMadeUp(replayed) || !RANDOM_UUID.test(String(recorded))) return false;
  // The engine's would be new, and so in nothing that the handler was given.
  const given = [sagaId, message?.id, message?.data, message?.metadata, before?.json];
  return !given.some((text) => text?.includes(String(recorded)));
}

/** For an example: times as dates, and whole messages as their data. */
function toShown({ at }: Change, value: unknown): unknown {
  if (at[0] === 'state') return value;
  if (at.length === 4 && at[3] === 'dueAt') return new Date(value as number).toISOString();
  const show = (item: unknown): unknown => {
    const { id, type, data, dueAt } = Object(item);
    if (at[0] === 'scheduled' && dueAt !== undefined) return { ...Object(item), dueAt: new Date(dueAt).toISOString() };
    return isMadeUp(item) ? 'a random id' : id && type ? data : item;
  };
  if (at.includes('data')) return value;
  return Array.isArray(value) ? value.map(show) : show(value);
}

function compareApplied(step: Step, recorded: Applied, runs: readonly Applied[]): Difference[] {
  const hasDeadlineData = recorded.detail.now !== undefined;
  const withState = runs.some(({ state }) => state !== recorded.state);
  const [was, ...now] = [recorded, ...runs].map((each) => arrange(each, hasDeadlineData, withState));
  const changes = diff(maskUnstable(was, now), now[0]).filter((change) => !isEngineId(step, change));
  // Another set of messages, or another lane, explains another order.
  const explainsOrder = ({ at }: Change): boolean =>
    (at[0] === 'sent' || at[0] === 'published') && (at.length < 3 || at[3] === 'lane' || at[3] === 'detached');
  return changes
    .filter(({ at }) => at[0] !== 'order' || !changes.some(explainsOrder))
    .map((change) => {
      const replayed = toShown(change, change.replayed);
      if (change.recorded === UNSTABLE)
        return { ...nameChange(change), words: '', isUnstable: true, values: { replayed } };
      return { ...nameChange(change), values: { recorded: toShown(change, change.recorded), replayed } };
    });
}

/** How `first` differs from the record. With `later` runs, whatever they disagree on is unstable instead. */
export function compare(rules: SagaRules, step: Step, first: Outcome, later: readonly Applied[] = []): Difference[] {
  const { skipped, after, detail } = step;
  if (first.kind === 'unreplayable') return [];
  if (first.kind === 'failed')
    return skipped === 'error-handler' ? [] : [{ path: 'error', words: 'fail', values: { error: first.error } }];
  if (first.kind !== 'applied') {
    if (first.kind === 'skipped' && skipped !== null) return [];
    const values = { recorded: skipped === null ? 'applied' : `skipped (${skipped})`, replayed: first.routing };
    return [{ path: 'routing', words: 'be routed differently', values }];
  }

  const state = after as State;
  const isCurrent = state.upgradeCount === rules.spec.upgrades.length;
  // Most steps end here, and need no upgrading.
  if (isCurrent && compareApplied(step, { kind: 'applied', state: state.json, detail }, [first]).length === 0)
    return [];
  let recorded: Applied;
  try {
    recorded = upgradeRecord(rules, state, detail);
  } catch (error) {
    return [{ path: 'state', words: 'be unable to read their recorded', values: { error: describeError(error) } }];
  }
  return compareApplied(step, recorded, [first, ...later]);
}
