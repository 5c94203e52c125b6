import { command, defineApp, event, handle, saga } from 'sagaline';
import * as z from 'zod';

/** Each event says what its handler should do. */
const Script = z.object({
  id: z.string().optional(),
  note: z.string().default(''),
  fail: z.boolean().optional(),
  ignore: z.boolean().optional(),
  send: z.array(z.string()).optional(),
  schedule: z.string().optional(),
  end: z.boolean().optional(),
});

export const Placed = event('Placed', Script);
export const Paid = event('Paid', Script);
export const Noted = event('Noted', Script);
export const Viewed = event('Viewed', Script);
const Ship = command('Ship', z.object({ item: z.string() }));

export function shop(options = {}, type = 'order') {
  const world = {
    /** While it is, messages marked `fail`, deadlines and commands for the item "bad" throw. */
    broken: process.env.SHOP_MENDED === undefined,
    shipped: [] as string[],
    onMessage: (_note: string): unknown => undefined,
    onShip: (_item: string): unknown => undefined,
  };
  const step = async (state, { note, fail, send = [], schedule, end }, ctx) => {
    if (fail && world.broken) throw new Error(`broken: ${note}`);
    await world.onMessage(note);
    for (const item of send) ctx.send(Ship({ item }, { id: `ship-${item}` }));
    if (schedule) ctx.schedule('timeout', schedule);
    if (end) ctx.end();
    return { notes: [...(state?.notes ?? []), note], last: { note } };
  };
  const byId = { sagaId: 'id', when: ({ ignore }) => !ignore } as const;
  const order = saga(type, {
    state: z.object({ notes: z.array(z.string()), last: z.object({ note: z.string() }) }),
    sends: [Ship],
    deadlines: { timeout: z.void() },
  })
    .start(Placed, byId, step)
    .on(Noted, byId, step)
    .on(Paid, byId, step)
    .onDeadline('timeout', (state, _, ctx) => step(state, { note: 'timeout', fail: true }, ctx));

  const ship = handle(Ship, async ({ item }) => {
    await world.onShip(item);
    if (item === 'bad' && world.broken) throw new Error('no such item');
    world.shipped.push(item);
  });
  const once = { retry: { maxAttempts: 1 } };
  const app = defineApp({
    name: 'shop',
    topics: { capture: [Placed, Noted, Viewed], 'event-store': [Paid, Viewed] },
    sagas: [order],
    commands: [ship],
    settings: {
      'saga.consumer': { ...once, 'polling.interval': '20ms' },
      commands: once,
      'saga.deadlines.polling.interval': '20ms',
    },
    ...options,
  });
  return { app, world };
}

export default shop({}, process.env.SHOP_TYPE).app;
