// The workload: sagas that list every message they are given, and a command that books a row in a ledger.
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { command, defineApp, event, handle, NonRetryableError, route, saga } from '../../lib/index.js';
import { type Kind, SAGA_TYPES, type SagaType } from './record.js';

/** An event that `mends` fails for this long after it was stored. */
const MENDS_AFTER = 600;
export const MAX_RELEASE = 100;

const Data = z.object({ id: z.string(), op: z.string(), delay: z.int(), key: z.string().optional() });
const Book = command('Book', z.object({ op: z.string() }));
const Forward = command('Forward', z.object({}));

export function eventType(sagaType: SagaType, kind: Kind, release: number): string {
  return `${sagaType}.${kind}${kind === 'added' ? `-${release}` : ''}`;
}

function defineEvents(sagaType: SagaType, release: number, schema: z.ZodType) {
  const define = (kind: Kind, since = 0) => event(eventType(sagaType, kind, since), schema);
  const kinds = ['opened', 'reopened', 'stored', 'closed', 'captured', 'keyed'] as const;
  const [opened, reopened, stored, closed, captured, keyed] = kinds.map((kind) => define(kind));
  const added = Array.from({ length: release + 1 }, (_, since) => define('added', since));
  return { opened, reopened, stored, closed, captured, keyed, added };
}

function topicsOf(all: ReturnType<typeof defineEvents>[]) {
  return {
    'event-store': all.flatMap(({ opened, reopened, stored, closed }) => [opened, reopened, stored, closed]),
    capture: all.flatMap(({ captured, keyed, added }) => [captured, keyed, ...added]),
  };
}

/** Its schemas take anything, so that it can publish what the sagas cannot read. */
export const producerApp = defineApp({
  name: 'chaos',
  topics: topicsOf(SAGA_TYPES.map((type) => defineEvents(type, MAX_RELEASE, z.record(z.string(), z.json())))),
});

export type HandlerKind = 'saga' | 'command';
/** A worker puts here what the next handler of a kind must do first. */
export const traps = new Map<HandlerKind, () => void>();

function misbehave(op: string, ctx): void {
  if (op === 'deadly' && ctx.attempt === 1) process.kill(process.pid, 'SIGKILL');
  const isBroken = op === 'mends' && ctx.now - ctx.message.time < MENDS_AFTER;
  if (op === 'poison' || isBroken || (op.endsWith('flaky') && ctx.attempt === 1)) throw new Error(`Planned: ${op}`);
}

/** An entry is the message's id, the attempt that took effect, and the time of any deadline that it set. */
function list(state, ctx, id: string, dueAt?: number) {
  return { seen: [...(state?.seen ?? []), [id, ctx.attempt, dueAt ?? []].flat().join(' ')] };
}

function defineSaga(sagaType: SagaType, events: ReturnType<typeof defineEvents>) {
  const { opened, reopened, stored, closed, captured, keyed, added } = events;

  function apply(state, { op, delay }, ctx, hasEnded = false) {
    const { id } = ctx.message;
    traps.get('saga')?.();
    if (!/^(send|schedule)/.test(op)) misbehave(op, ctx);
    if (op.startsWith('send') || op === 'ask') ctx.send(Book({ op }, { id: `${id}/first` }));
    if (op.startsWith('send')) ctx.send(Book({ op: 'send' }, { id: `${id}/second` }));
    if (op === 'route') for (const nth of ['first', 'second']) ctx.send(Forward({}, { id: `${id}/${nth}` }));
    if (op === 'publish') ctx.publish(captured({ id: ctx.sagaId, op: 'none', delay: 0 }, { id: `${id}/published` }));
    if (op === 'cancel') ctx.cancel('timeout');
    const schedules = (op.startsWith('schedule') || op === 'ask') && !hasEnded;
    if (schedules) ctx.schedule('timeout', `${delay}ms`, { data: { id, op } });
    const next = list(state, ctx, id, schedules ? ctx.now.getTime() + delay : undefined);
    return op === 'slow' ? sleep(delay, next) : next;
  }
  const applyLate = (state, data, ctx) => apply(state, data, ctx, true);

  const when = ({ op }) => op !== 'filtered';
  const byId = { sagaId: 'id', when } as const;
  let definition = saga(sagaType, {
    state: z.object({ seen: z.array(z.string()) }),
    sends: [Book, Forward],
    publishes: [captured],
    deadlines: { timeout: z.object({ id: z.string(), op: z.string() }) },
    keys: sagaType === 'order' ? ['payment'] : [],
    table: sagaType === 'tally' || undefined,
  })
    .start(opened, byId, (state, data, ctx) => {
      if (data.key) ctx.associate('payment', data.key);
      return apply(state, data, ctx);
    })
    .on(closed, byId, (state, _, ctx) => {
      ctx.end();
      return list(state, ctx, ctx.message.id);
    })
    .onDeadline('timeout', (state, { id, op }, ctx) => {
      misbehave(op, ctx);
      return list(state, ctx, `${id}/fired`);
    })
    .onCommandFailed(Book, (state, { commandId }, ctx) => list(state, ctx, `${commandId}/failed`));
  if (sagaType === 'parcel') definition = definition.start(reopened, { ...byId, restart: true }, apply);
  for (const each of [stored, captured, ...added, ...(sagaType === 'order' ? [keyed] : [])]) {
    const options = each === keyed ? { by: { payment: 'key' }, when } : byId;
    definition = definition.on(each, options, apply).afterEnd(each, options, applyLate);
  }
  return definition;
}

export interface Timing {
  readonly pollingInterval: number;
  readonly leaseTimeout: number;
  readonly startTimeout: number;
  readonly retryDelay: number;
  readonly retention: number;
}

export interface Build {
  /** Each release handles one more event type than the last. */
  readonly release: number;
  /** Saves go through the app's own store, one at a time. */
  readonly hasOwnStore: boolean;
  /** The worker brings a stand-in for a queue. Without one, a handler takes the routed command. */
  readonly hasQueue?: boolean;
  readonly timing: Timing;
  /** The statement that adds a saga id, a command id and an attempt to the ledger. */
  readonly book: string;
}

function settingsOf({ pollingInterval, leaseTimeout, startTimeout, retryDelay, retention }: Timing) {
  const lease = { 'polling.interval': `${pollingInterval}ms`, 'lease-timeout': `${leaseTimeout}ms` };
  const delays = { 'initial-delay': `${retryDelay}ms`, 'max-delay': `${retryDelay * 4}ms` };
  return {
    'saga.consumer': {
      ...lease,
      start: 'earliest',
      'start-timeout': `${startTimeout}ms`,
      'error-handler': 'dead-letter-key',
      retry: { 'max-attempts': 3, ...delays },
    },
    'sagas.tally.consumer': { distribution: 'single-owner', 'error-handler': 'halt', partitions: 4 },
    'saga.deadlines': lease,
    'saga.retention': `${retention}ms`,
    'topics.capture.retention': `${retention}ms`,
    // A frozen handler's transaction is ended a little after this.
    commands: { 'handler-timeout': '5s', retry: delays, queues: { ledger: 'http://127.0.0.1/never-called' } },
  };
}

export function chaosApp({ release, hasOwnStore, hasQueue, timing, book }: Build) {
  const events = new Map(SAGA_TYPES.map((type) => [type, defineEvents(type, release, Data)]));
  return defineApp({
    name: 'chaos',
    topics: topicsOf([...events.values()]),
    sagas: [...events].map(([type, own]) => defineSaga(type, own)),
    commands: [
      handle(Book, async ({ op }, ctx) => {
        await ctx.db.query(book, [ctx.saga.id, ctx.commandId, ctx.attempt]);
        traps.get('command')?.();
        if (op === 'send-refused') throw new NonRetryableError('Planned: refused');
        misbehave(op, ctx);
        if (op !== 'ask') return;
        const { captured } = events.get(ctx.saga.type as SagaType);
        await ctx.publish(captured({ id: ctx.saga.id, op: 'none', delay: 0 }, { id: `${ctx.commandId}/reply` }));
      }),
      hasQueue
        ? route(Forward, { queue: 'ledger' })
        : handle(Forward, (_, ctx) => ctx.db.query(book, [ctx.saga.id, ctx.commandId, ctx.attempt])),
    ],
    settings: settingsOf(timing),
    ...(hasOwnStore && { store: (builtIn) => ({ ...builtIn }) }),
  });
}
