import { command, defineApp, event, handle, route, saga } from 'sagaline';
import * as z from 'zod';
import bank from '../../../examples/bank/sagaline.app.js';

const Count = z.object({ id: z.string(), left: z.int() });
const Counted = event('Counted', Count);
const CountDown = command('CountDown', Count);
const Announce = command('Announce', Count);

/** A chain of commands and replies, whose last command goes to another service. */
const countdown = saga('count.down', { state: Count, sends: [CountDown, Announce] }).start(
  Counted,
  { sagaId: 'id' },
  (_, data, ctx) => {
    ctx.send(data.left > 0 ? CountDown(data) : Announce(data));
    if (data.left === 0) ctx.end();
    return data;
  },
);

/** The bank example and a second saga type. */
export default defineApp({
  ...bank,
  topics: { ...bank.topics, capture: [...(bank.topics.capture ?? []), Counted] },
  sagas: [...bank.sagas, countdown],
  commands: [
    ...bank.commands,
    handle(CountDown, ({ id, left }, ctx) => ctx.publish(Counted({ id, left: left - 1 }))),
    route(Announce, { queue: 'announcements' }),
  ],
});
