import { scenario } from 'sagaline/testing';
import { expect, test } from 'vitest';
import app, { checkout, OrderPaid, OrderPlaced, Ship } from './sagaline.app.js';

const order = { orderId: 'o-1' };

test('ships an order that is paid', async () => {
  const s = scenario(app);

  await s.deliver([OrderPlaced(order), OrderPaid(order)]);

  expect(s.sent(Ship)).toEqual([order]);
});

test('expires an order that is not paid in 15 minutes', async () => {
  const s = scenario(app);
  await s.deliver(OrderPlaced(order));

  await s.advance('15m');

  expect(s.find(checkout, 'o-1')?.state.step).toBe('expired');
});
