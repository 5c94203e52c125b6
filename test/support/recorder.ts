import * as z from 'zod';
import { command, defineApp, event, handle, saga } from '../../lib/index.js';

// A saga that lists what it is given. Each test hooks in the behaviour it is about.

const Data = z.object({
  id: z.union([z.string(), z.number()]).optional(),
  note: z.string(),
  bulk: z.string().optional(),
});

/** Starts, from the event store. */
export const Opened = event('Opened', Data);
/** Starts, from capture. */
export const Began = event('Began', Data);
/** Follow-ups, on either topic. */
export const Noted = event('Noted', Data);
export const Closed = event('Closed', Data);
/** Only newer definitions handle it. */
export const Added = event('Added', Data);
export const Do = command('Do', Data);

export const topics = { 'event-store': [Opened, Noted], capture: [Began, Noted, Closed, Added] };

export interface Hooks {
  /** Called by every saga handler. `note` is the message's note, or `timeout:KEY`, or `failed:NOTE`. */
  on?: (note: string, ctx, state) => unknown;
  run?: (note: string, ctx) => unknown;
  type?: string;
  table?: boolean | string;
  restart?: boolean;
  afterEnd?: boolean;
  compensates?: boolean;
  handlesAdded?: boolean;
  sagaId?: (data) => unknown;
  handle?: object;
  app?: object;
}

export function recorderSaga({ on, type = 'recorder', table, restart, sagaId, ...options }: Hooks = {}) {
  const by = { sagaId: sagaId ?? 'id' };
  const see = (note, state, ctx) => {
    const next = { seen: [...(state?.seen ?? []), note] };
    const result = on?.(note, ctx, state);
    return result instanceof Promise ? result.then(() => next) : next;
  };
  const record = (state, { note }, ctx) => see(note, state, ctx);
  let built = saga(type, {
    state: z.object({ seen: z.array(z.string()) }),
    sends: [Do],
    publishes: [Noted],
    deadlines: { timeout: z.string().optional() },
    table,
  })
    .start(Opened, { ...by, restart }, record)
    .start(Began, { ...by, restart }, record)
    .on(Noted, by, record)
    .on(Closed, by, (state, data, ctx) => {
      ctx.end();
      return record(state, data, ctx);
    })
    .onDeadline('timeout', (state, label, ctx) => see(label ? `timeout:${label}` : 'timeout', state, ctx));
  if (options.afterEnd) built = built.afterEnd(Noted, by, record);
  if (options.handlesAdded) built = built.on(Added, by, record);
  if (options.compensates)
    built = built.onCommandFailed(Do, (state, { data }, ctx) => see(`failed:${data.note}`, state, ctx));
  return built;
}

export function recorderApp(hooks: Hooks = {}) {
  return defineApp({
    name: 'test',
    topics,
    sagas: [recorderSaga(hooks)],
    commands: [handle(Do, ({ note }, ctx) => hooks.run?.(note, ctx), hooks.handle)],
    settings: {
      'saga.consumer': {
        start: 'earliest',
        'polling.interval': '20ms',
        retry: { 'max-attempts': 3, 'initial-delay': '10ms' },
      },
      'saga.deadlines.polling.interval': '20ms',
      'commands.retry': { 'max-attempts': 3, 'initial-delay': '10ms' },
    },
    ...hooks.app,
  });
}

export const began = (id, note = 'began', options?) => Began({ id, note }, options);
export const opened = (id, note = 'opened', options?) => Opened({ id, note }, options);
export const noted = (id, note, options?) => Noted({ id, note }, options);
export const closed = (id, note = 'closed') => Closed({ id, note });
