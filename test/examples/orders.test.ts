import { readFileSync } from 'node:fs';
import { explore, scenario } from 'sagaline/testing';
import { describe, expect, it } from 'vitest';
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
} from '../../examples/orders/messages.js';
import { order } from '../../examples/orders/order.js';
import app from '../../examples/orders/sagaline.app.js';
import { runCliJson } from '../support/cli.js';
import { createDatabase, describePostgres } from '../support/database.js';

const orderId = 'o-1';
const email = 'ada@example.com';
const items = ['tea', 'pot', 'cup'].map((sku) => ({ sku, quantity: 2, cents: 100 }));
const placed = OrderPlaced({ orderId, email, items });
const reserved = items.map((item, line) => StockReserved({ ...item, orderId, line }));
const opened = PaymentOpened({ orderId, paymentId: 'p-1' });
const paid = PaymentSucceeded({ paymentId: 'p-1' });
const released = (s) => s.sent(ReleaseStock).map(({ sku }) => sku);

async function given(...events) {
  const s = scenario(app);
  for (const event of events) await s.deliver(event);
  return s;
}

describe('an order', () => {
  it('is paid by a webhook that outruns the id of its payment', async () => {
    const s = await given(placed, ...reserved, paid, opened);

    await s.advance('2d');

    expect(s.sent(OpenPayment)).toEqual([{ orderId, cents: 600 }]);
    expect([s.published(OrderPaid), s.sent(SendReminder), released(s)]).toEqual([[{ orderId }], [], []]);
  });

  it.each([
    ['an item is sold out', ReserveStock, 2, ['pot', 'tea']],
    ['the payment cannot be opened', OpenPayment, 3, ['cup', 'pot', 'tea']],
  ])('releases its stock in reverse when %s', async (_, failing, count, skus) => {
    const s = await given(placed, ...reserved.slice(0, count));

    await s.failCommand(failing, 'no luck');

    expect(released(s)).toEqual(skus);
    expect(s.find(order, orderId).state).toMatchObject({ step: 'cancelled', reason: 'no luck' });
  });

  it('reminds after an hour, expires after a day, and refunds a late payment once', async () => {
    const s = await given(placed, ...reserved, opened);
    await s.advance('1h');
    expect([s.sent(SendReminder), released(s)]).toEqual([[{ orderId, email }], []]);

    await s.advance('23h');
    await s.deliver([paid, paid]);

    expect([released(s), s.sent(RefundPayment)]).toEqual([['cup', 'pot', 'tea'], [{ paymentId: 'p-1' }]]);
  });

  it('goes on from the state that earlier code stored', async () => {
    const s = scenario(app);
    s.seed(order, orderId, { step: 'paying', email, item: items[0], reserved: true }, { upgradeCount: 0 });

    await s.deliver(opened);
    await s.advance('24h');

    expect(released(s)).toEqual(['tea']);
  });

  it('keeps either the money and the stock or neither, in every order of arrival', async () => {
    const endings = new Set();

    const { exhaustive } = await explore(app, {
      events: [placed, paid],
      replies: { ReserveStock: (line) => StockReserved(line), OpenPayment: () => opened },
      check: (s) =>
        endings.add(
          `${s.published(OrderPaid).length} paid, ${s.sent(RefundPayment).length} refunded, ${released(s).length} released`,
        ),
    });

    expect([...endings].sort()).toEqual(['0 paid, 1 refunded, 3 released', '1 paid, 0 refunded, 0 released']);
    expect(exhaustive).toBe(true);
  });
});

describePostgres('the orders example on the engine', () => {
  it('completes one order and undoes the other', async () => {
    const db = await createDatabase();
    await db.query(readFileSync('examples/orders/tables.sql', 'utf8'));
    const cli = (...args) => runCliJson(args, { cwd: 'examples/orders', env: { SAGALINE_DATABASE_URL: db.url } });

    await cli('publish', 'events.jsonl');
    await cli('run', '--until-idle');

    expect((await cli('instances', 'order', '--key', 'payment=pay-o-1')).items).toMatchObject([
      { id: 'o-1', state: { step: 'paid' } },
    ]);
    expect((await cli('show', 'order', 'o-2')).state).toMatchObject({ step: 'cancelled', reason: 'cup is sold out' });
    expect(await db.query('select sku, free from stock order by free')).toEqual([
      { sku: 'cup', free: 0 },
      { sku: 'pot', free: 1 },
      { sku: 'tea', free: 8 },
    ]);
  });
});
