import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { connect } from 'sagaline';
import { expect, it, onTestFinished } from 'vitest';
import app, { Credited, TransferRequested, transfer } from '../../examples/bank/sagaline.app.js';
import { createDatabase, describePostgres } from '../support/database.js';

it('the demo prints what happened to each transfer and balance', async () => {
  const { stdout } = await promisify(execFile)('npm', ['run', '--silent', 'demo']);

  expect(stdout.split('\n').map((line) => line.trim().replace(/ +/g, ' '))).toEqual(
    expect.arrayContaining([
      't-1 25.00 alice to bob done',
      't-2 10.00 bob to carol done',
      't-3 40.00 alice to dave@other-bank refunded: the other bank did not confirm in time',
      't-4 990.00 carol to alice declined: carol lacks the funds',
      'alice 100.00 -> 75.00 debit t-1, debit t-3, refund t-3',
      'bob 50.00 -> 65.00 credit t-1, debit t-2',
      'carol 5.00 -> 15.00 credit t-2',
    ]),
  );
});

describePostgres('the bank', () => {
  it('takes a refund back once when the other bank confirms late, and twice', async () => {
    const db = await createDatabase();
    await db.query(`${await readFile('examples/bank/tables.sql', 'utf8')} insert into accounts values ('alice', 900)`);
    const bank = await connect(app, { database: db.url });
    onTestFinished(() => bank.close());
    await bank.append(
      's',
      TransferRequested({ transferId: 't', from: 'alice', to: 'away', cents: 500, timeoutSeconds: 1 }),
    );
    await expect
      .poll(() => bank.drain().then(async () => (await bank.find(transfer, 't')).state.step))
      .toBe('refunded');

    await bank.publish([Credited({ transferId: 't' }), Credited({ transferId: 't' })]);
    await bank.drain();

    expect(await db.query('select kind from ledger order by kind')).toEqual([
      { kind: 'debit' },
      { kind: 'reclaim' },
      { kind: 'refund' },
    ]);
    expect(await db.query('select cents from accounts')).toEqual([{ cents: '400' }]);
  });
});
