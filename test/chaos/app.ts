// The workload: sagas that list every message they are given, and a command that books a row in a ledger.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
// A named import of what the first release lacks would not bundle.
import * as sagaline from '../../lib/index.js';
import { command, defineApp, event, handle, NonRetryableError, route, saga } from '../../lib/index.js';
import { Provider } from './provider.js';
import { hasOwnMetadata, Quick, quickHandler, sendQuick } from './quick.js';
import { BALLAST, type Death, isQuick, type Kind, REFUSED, SAGA_TYPES, type SagaType } from './record.js';
import { traps } from './traps.js';
import { everyMinute, GROUP_SETTINGS, sendLegs, Ticked, TRIP_COMMANDS, tripHandlers, withUndos } from './trips.js';

/** An event that `mends` fails for this long after it was stored. */
const MENDS_AFTER = 600;
export const MAX_RELEASE = 100;
/** Just under the limit for a message's data. */
export const LARGE = BALLAST.repeat(250_000 / BALLAST.length);
/** Above the size from which history stores a state as a difference. */
export const PADDING = BALLAST.toUpperCase().repeat(200);
/** A deadly command runs this long first, so that others have started beside it. */
const DIES_AFTER = 300;

const ballast = z.string().optional();
const legs = z.array(z.object({ type: z.string(), lane: z.string().optional(), op: z.string(), delay: z.int() }));
const Data = z.object({
  id: z.string(),
  op: z.string(),
  delay: z.int(),
  key: z.string().optional(),
  legs: legs.optional(),
  ballast,
});
/** The shape in which some of the orders' captured events come. */
const OldData = z.object({ instance: z.string(), does: z.string() });
const Book = command('Book', z.object({ op: z.string(), delay: z.int(), ballast }));
const Forward = command('Forward', z.object({}));

export function eventType(sagaType: SagaType, kind: Kind, release: number): string {
  return `${sagaType}.${kind}${kind === 'added' ? `-${release}` : ''}`;
}

function defineEvents(sagaType: SagaType, release: number, schema: z.ZodType, ofCaptured = schema) {
  const define = (kind: Kind, since = 0) =>
    event(eventType(sagaType, kind, since), kind === 'captured' ? ofCaptured : schema);
  const kinds = ['opened', 'reopened', 'stored', 'closed', 'captured', 'keyed'] as const;
  const [opened, reopened, stored, closed, captured, keyed] = kinds.map((kind) => define(kind));
  const added = Array.from({ length: release + 1 }, (_, since) => define('added', since));
  return { opened, reopened, stored, closed, captured, keyed, added };
}

function topicsOf(all: ReturnType<typeof defineEvents>[], others: (typeof Ticked)[] = []) {
  return {
    'event-store': all.flatMap(({ opened, reopened, stored, closed }) => [opened, reopened, stored, closed]),
    capture: [...all.flatMap(({ captured, keyed, added }) => [captured, keyed, ...added]), ...others],
  };
}

/** Its schemas take anything, so that it can publish what the sagas cannot read. */
export const producerApp = defineApp({
  name: 'chaos',
  topics: topicsOf(SAGA_TYPES.map((type) => defineEvents(type, MAX_RELEASE, z.record(z.string(), z.json())))),
});

function misbehave(op: string, ctx, { startTimeout }: Timing): void {
  if (op === 'deadly' && ctx.attempt === 1) process.kill(process.pid, 'SIGKILL');
  const brokenFor = op === 'mends' ? MENDS_AFTER : op.endsWith('stuck') && startTimeout * 2.5;
  const isBroken = brokenFor && ctx.now - ctx.message.time < brokenFor;
  if (op === 'poison' || isBroken || (op.endsWith('flaky') && ctx.attempt === 1)) throw new Error(`Planned: ${op}`);
}

/** The slow commands whose handlers are running in this process. */
const running = new Set<Death['beside'][number]>();

async function linger({ commandId, attempt }, ms: number): Promise<void> {
  const run = { commandId, attempt };
  running.add(run);
  await sleep(ms);
  running.delete(run);
}

function die({ commandId }, deathsFile: string): void {
  // A worker's `Date` may be hours off.
  const death: Death = { commandId, beside: [...running], at: performance.timeOrigin + performance.now() };
  appendFileSync(deathsFile, `${JSON.stringify(death)}\n`);
  process.kill(process.pid, 'SIGKILL');
}

function defineSaga(sagaType: SagaType, events: ReturnType<typeof defineEvents>, build: Build) {
  const { timing, by = '', providerFolder } = build;
  const { opened, reopened, stored, closed, captured, keyed, added } = events;

  /** An entry is the message's id, the attempt that took effect, and the time of any deadline that it set. */
  function list(state, ctx, id: string, dueAt?: number) {
    const seen = [...(state?.seen ?? []), [id, ctx.attempt, dueAt ?? []].flat().join(' ')];
    return { ...state, seen, work: `${id.endsWith('/fired') ? 'deadlines' : 'events'} by ${by}` };
  }

  function apply(state, { op, delay, key, legs }, ctx, hasEnded = false) {
    const { id } = ctx.message;
    traps.get('saga')?.();
    if (!/^(send|schedule)/.test(op)) misbehave(op, ctx, timing);
    const load = op.endsWith('large') && { ballast: LARGE };
    if (op.startsWith('claim')) ctx.associate('payment', key);
    if (op === 'unsavable') return list(state, ctx, REFUSED);
    if (op === 'reply' && !hasOwnMetadata(id, ctx.message.metadata)) return list(state, ctx, `${id}/without-metadata`);
    if (op === 'pad') return { ...list(state, ctx, id), padding: PADDING };
    if (isQuick(op)) sendQuick(ctx, op);
    if (op === 'unsendable') ctx.send(Book({ op: REFUSED, delay }));
    if (op.startsWith('send') || op === 'ask') ctx.send(Book({ op, delay, ...load }, { id: `${id}/first` }));
    if (op.startsWith('send')) ctx.send(Book({ op: 'send', delay }, { id: `${id}/second` }));
    if (op === 'route') for (const nth of ['first', 'second']) ctx.send(Forward({}, { id: `${id}/${nth}` }));
    if (op === 'publish') ctx.publish(captured({ id: ctx.sagaId, op: 'none', delay: 0 }, { id: `${id}/published` }));
    if (op === 'cancel') ctx.cancel('timeout');
    if (op === 'reserve') sendLegs(ctx, legs);
    if (op === 'compensate' && !hasEnded) ctx.compensate();
    if (op === 'forget') ctx.forgetUndos();
    const schedules = (op.startsWith('schedule') || op === 'ask') && !hasEnded;
    // Large ones fall due on the second, so that one reply holds them all.
    const wait = load ? delay + 1000 - ((ctx.now.getTime() + delay) % 1000) : delay;
    if (schedules) ctx.schedule('timeout', `${wait}ms`, { data: { id, op, ...load } });
    const next = list(state, ctx, id, schedules ? ctx.now.getTime() + wait : undefined);
    return op === 'slow' ? sleep(delay, next) : next;
  }
  const applyLate = (state, data, ctx) => apply(state, data, ctx, true);
  const listFailure = (state, { commandId }, ctx) => list(state, ctx, `${commandId}/failed`);

  const when = ({ op }) => op !== 'filtered';
  const byId = { sagaId: 'id', when } as const;
  let definition = saga(sagaType, {
    state: z.object({ seen: z.array(z.string()), work: z.string(), padding: z.string().optional() }),
    sends: [Book, Forward, Quick, ...(providerFolder ? TRIP_COMMANDS : [])],
    publishes: [captured],
    deadlines: { timeout: z.object({ id: z.string(), op: z.string(), ballast }) },
    keys: sagaType === 'order' ? ['payment'] : [],
    table: sagaType === 'tally' || undefined,
  })
    .start(opened, byId, (state, data, ctx) => {
      if (data.key) ctx.associate('payment', data.key);
      return apply(state, data, ctx);
    })
    .on(closed, byId, (state, { op }, ctx) => {
      if (op === 'compensate') ctx.compensate();
      ctx.end();
      return list(state, ctx, ctx.message.id);
    })
    .onDeadline('timeout', (state, { id, op }, ctx) => {
      misbehave(op, ctx, timing);
      return list(state, ctx, `${id}/fired`);
    })
    .onCommandFailed(Book, listFailure)
    .onCommandFailed(Quick, listFailure);
  if (providerFolder) definition = withUndos(definition, listFailure);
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
  /** The first release has no such setting. */
  readonly stallTimeout?: number;
}

export interface Build {
  /** Each release handles one more event type than the last. */
  readonly release: number;
  /** Saves go through the app's own store, one at a time. */
  readonly hasOwnStore: boolean;
  /** The worker brings a stand-in for a queue. Without one, a handler takes the routed command. */
  readonly hasQueue?: boolean;
  /** The database can lend `ctx.pool`. */
  readonly hasPool?: boolean;
  /** A worker's `commands.concurrency-limit`. */
  readonly slots?: number;
  readonly timing: Timing;
  /** The statement that adds a saga id, a command id, an attempt and `by` to the ledger. */
  readonly book: string;
  /** Names the version of Sagaline in each save and booking. */
  readonly by?: string;
  /** Where a command that kills its process says so. */
  readonly deathsFile?: string;
  /** Without it, the app has nothing of trips.ts, and the first release can run it. */
  readonly providerFolder?: string;
}

function settingsOf({ timing, providerFolder, slots }: Build) {
  const { pollingInterval, leaseTimeout, startTimeout, retryDelay, retention, stallTimeout } = timing;
  const lease = { 'polling.interval': `${pollingInterval}ms`, 'lease-timeout': `${leaseTimeout}ms` };
  const delays = { 'initial-delay': `${retryDelay}ms`, 'max-delay': `${retryDelay * 4}ms` };
  return {
    'saga.consumer': {
      ...lease,
      start: 'earliest',
      'start-timeout': `${startTimeout}ms`,
      ...(stallTimeout && { 'stall-timeout': `${stallTimeout}ms` }),
      // Health waits this long for a handler before it reports a stall.
      'handler-timeout': '5s',
      'error-handler': 'dead-letter-key',
      retry: { 'max-attempts': 3, ...delays },
    },
    'sagas.tally.consumer': { distribution: 'single-owner', 'error-handler': 'halt', partitions: 4 },
    'saga.deadlines': lease,
    'saga.retention': `${retention}ms`,
    // The first release has neither these settings nor a stall timeout.
    ...(stallTimeout && {
      'saga.history.retention': `${Math.ceil(retention / 4)}ms`,
      'saga.metadata.propagate': ['tenant'],
    }),
    'topics.capture.retention': `${retention}ms`,
    // A frozen handler's transaction is ended a little after this.
    commands: { 'handler-timeout': '5s', retry: delays, queues: { ledger: 'http://127.0.0.1/never-called' } },
    ...(slots && { 'commands.concurrency-limit': slots }),
    ...(providerFolder && { 'commands.groups': GROUP_SETTINGS }),
  };
}

/** The app's `migrate` makes one for each release. */
export const tableOf = (release: number): string => `chaos_release_${release}`;

export function chaosApp(build: Build) {
  const { release, hasOwnStore, hasQueue, timing, by = '' } = build;
  const book = (ctx, db = ctx.db) => db.query(build.book, [ctx.saga.id, ctx.commandId, ctx.attempt, by]);
  // Without trips the definition must be the first release's own, or its workers would be superseded.
  const upcast = build.providerFolder
    ? sagaline.upcast(OldData, Data, ({ instance, does }) => ({ id: instance, op: does, delay: 0 }))
    : Data;
  const events = new Map(
    SAGA_TYPES.map((type) => [type, defineEvents(type, release, Data, type === 'order' ? upcast : Data)]),
  );
  const provider = build.providerFolder && new Provider(build.providerFolder);
  return defineApp({
    name: 'chaos',
    topics: topicsOf([...events.values()], provider ? [Ticked] : []),
    sagas: [...events].map(([type, own]) => defineSaga(type, own, build)),
    commands: [
      handle(Book, async ({ op, delay }, ctx) => {
        await book(ctx);
        if (op === 'send-slow') await linger(ctx, delay);
        if (op === 'send-deadly' && ctx.attempt === 1) await sleep(DIES_AFTER).then(() => die(ctx, build.deathsFile));
        if (op === 'send-reckless' && running.size > 0) die(ctx, build.deathsFile);
        traps.get('command')?.();
        if (op === 'send-refused') throw new NonRetryableError('Planned: refused');
        misbehave(op, ctx, timing);
        if (op !== 'ask') return;
        const { captured } = events.get(ctx.saga.type as SagaType);
        await ctx.publish(captured({ id: ctx.saga.id, op: 'none', delay: 0 }, { id: `${ctx.commandId}/reply` }));
      }),
      hasQueue ? route(Forward, { queue: 'ledger' }) : handle(Forward, (_, ctx) => book(ctx)),
      quickHandler((type) => events.get(type as SagaType).captured, book, build.hasPool),
      ...(provider ? tripHandlers(provider, book) : []),
    ],
    ...(provider && {
      recurring: [everyMinute(provider)],
      migrate: ({ db }) => db.query(`create table if not exists ${tableOf(release)} (n integer)`),
    }),
    settings: settingsOf(build),
    ...(hasOwnStore && { store: (builtIn) => ({ ...builtIn }) }),
  });
}
