import { command, event } from 'sagaline';
import * as z from 'zod';

const Order = z.object({ orderId: z.string() });
const Payment = z.object({ paymentId: z.string() });
export const Item = z.object({ sku: z.string(), quantity: z.int().positive(), cents: z.int().positive() });
const Line = Order.extend({ line: z.int(), sku: Item.shape.sku, quantity: Item.shape.quantity });

export const OrderPlaced = event('OrderPlaced', Order.extend({ email: z.email(), items: z.array(Item).min(1) }));
export const StockReserved = event('StockReserved', Line);
export const PaymentOpened = event('PaymentOpened', Order.extend(Payment.shape));
/** The provider's webhook. It knows nothing of orders, may come twice, and may outrun `PaymentOpened`. */
export const PaymentSucceeded = event('PaymentSucceeded', Payment);
export const OrderPaid = event('OrderPaid', Order);

export const ReserveStock = command('ReserveStock', Line);
export const ReleaseStock = command('ReleaseStock', Line);
export const OpenPayment = command('OpenPayment', Order.extend({ cents: z.int() }));
export const RefundPayment = command('RefundPayment', Payment);
export const SendReminder = command('SendReminder', Order.extend({ email: z.email() }));
