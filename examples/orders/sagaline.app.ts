import { type App, defineApp, handle, NonRetryableError } from 'sagaline';
import {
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
import { order } from './order.js';

/** The outside world. A call may be repeated, so each carries an idempotency key. */
export interface Services {
  /** Gives the payment's id. */
  openPayment(orderId: string, cents: number, idempotencyKey: string): Promise<string>;
  refund(paymentId: string, idempotencyKey: string): Promise<void>;
  remind(email: string, idempotencyKey: string): Promise<void>;
}

export function ordersApp(services: Services): App {
  return defineApp({
    name: 'orders',
    topics: { 'event-store': [OrderPlaced], capture: [StockReserved, PaymentOpened, PaymentSucceeded, OrderPaid] },
    sagas: [order],
    commands: [
      handle(ReserveStock, async (line, ctx) => {
        const { rowCount } = await ctx.db.query('update stock set free = free - $2 where sku = $1 and free >= $2', [
          line.sku,
          line.quantity,
        ]);
        if (rowCount === 0) throw new NonRetryableError(`${line.sku} is sold out`);
        await ctx.publish(StockReserved(line));
      }),
      handle(ReleaseStock, ({ sku, quantity }, ctx) =>
        ctx.db.query('update stock set free = free + $2 where sku = $1', [sku, quantity]),
      ),
      handle(OpenPayment, async ({ orderId, cents }, ctx) => {
        const paymentId = await services.openPayment(orderId, cents, ctx.commandId);
        await ctx.publish(PaymentOpened({ orderId, paymentId }));
      }),
      handle(RefundPayment, ({ paymentId }, ctx) => services.refund(paymentId, ctx.commandId)),
      handle(SendReminder, ({ email }, ctx) => services.remind(email, ctx.commandId)),
    ],
  });
}

// Stand-ins for a payment provider and a mail service.
export default ordersApp({
  openPayment: async (orderId) => `pay-${orderId}`,
  refund: async (paymentId) => console.error(`Refunding ${paymentId}`),
  remind: async (email) => console.error(`Reminding ${email}`),
});
