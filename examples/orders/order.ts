import { type SagaContext, saga } from 'sagaline';
import * as z from 'zod';
import {
  Item,
  OpenPayment,
  OrderPaid,
  OrderPlaced,
  PaymentOpened,
  PaymentSucceeded,
  RefundPayment,
  ReleaseStock,
  ReserveStock,
  SendReminder,
  StockReserved,
} from './messages.js';

const State = z.object({
  step: z.enum(['reserving', 'paying', 'paid', 'cancelled', 'refunded']),
  email: z.email(),
  items: z.array(Item),
  /** How many of the items, from the first, are reserved. */
  reserved: z.int(),
  reason: z.string().optional(),
});
type State = z.infer<typeof State>;

const byOrder = { sagaId: 'orderId' } as const;
const byPayment = { by: { payment: 'paymentId' } } as const;

/** Reserves the next item or, when all are reserved, asks for the money. */
function proceed(state: State, ctx: Pick<SagaContext, 'sagaId' | 'send'>): State {
  const orderId = ctx.sagaId;
  const next = state.items[state.reserved];
  if (next) {
    ctx.send(ReserveStock({ ...next, orderId, line: state.reserved }));
    return state;
  }
  const cents = state.items.reduce((sum, item) => sum + item.quantity * item.cents, 0);
  ctx.send(OpenPayment({ orderId, cents }));
  return { ...state, step: 'paying' };
}

/** Undoes the reservations, last first. One instance's commands run in the order sent. */
function cancel(state: State, reason: string, ctx: Pick<SagaContext, 'sagaId' | 'send' | 'end'>): State {
  const lines = state.items.slice(0, state.reserved).map((item, line) => ({ ...item, orderId: ctx.sagaId, line }));
  for (const line of lines.reverse()) ctx.send(ReleaseStock(line));
  ctx.end();
  return { ...state, step: 'cancelled', reserved: 0, reason };
}

export const order = saga('order', {
  state: State,
  // An order once held a single `item`, and `reserved` was a boolean.
  upgrades: [({ item, reserved, ...rest }) => ({ ...rest, items: [item], reserved: reserved ? 1 : 0 })],
  keys: ['payment'],
  sends: [ReserveStock, ReleaseStock, OpenPayment, RefundPayment, SendReminder],
  publishes: [OrderPaid],
  deadlines: { reminder: z.void(), expiry: z.void() },
})
  .start(
    OrderPlaced,
    byOrder,
    (state, { email, items }, ctx) => state ?? proceed({ step: 'reserving', email, items, reserved: 0 }, ctx),
  )
  .on(StockReserved, byOrder, (state, { line }, ctx) =>
    line === state.reserved ? proceed({ ...state, reserved: line + 1 }, ctx) : state,
  )
  .onCommandFailed(ReserveStock, (state, { error }, ctx) => cancel(state, error, ctx))
  .onCommandFailed(OpenPayment, (state, { error }, ctx) => cancel(state, error, ctx))
  .on(PaymentOpened, byOrder, (state, { paymentId }, ctx) => {
    ctx.associate('payment', paymentId);
    ctx.schedule('reminder', '1h');
    ctx.schedule('expiry', '24h');
    return state;
  })
  .on(PaymentSucceeded, byPayment, (state, _, ctx) => {
    ctx.publish(OrderPaid({ orderId: ctx.sagaId }));
    ctx.end();
    return { ...state, step: 'paid' };
  })
  .onDeadline('reminder', (state, _, ctx) => {
    ctx.send(SendReminder({ orderId: ctx.sagaId, email: state.email }));
    return state;
  })
  .onDeadline('expiry', (state, _, ctx) => cancel(state, 'not paid in time', ctx))
  .afterEnd(PaymentSucceeded, byPayment, (state, payment, ctx) => {
    if (state.step !== 'cancelled') return state;
    ctx.send(RefundPayment(payment));
    return { ...state, step: 'refunded' };
  });
