// Runs the bank on a throwaway embedded database: npm run demo
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { connect, type Database } from 'sagaline';
import { openDriver } from '../../lib/storage/drivers/open-driver.js';
import app, { TransferRequested, transfer } from './sagaline.app.js';

type Request = Parameters<typeof TransferRequested>[0];

const OPENING_CENTS = { alice: 10_000, bob: 5000, carol: 500 };

const read = (name: string): Promise<string> => readFile(new URL(name, import.meta.url), 'utf8');
const money = (cents: number): string => (cents / 100).toFixed(2).padStart(7);

/** The bank's own tables sit beside the engine's. The embedded database takes one connection at a time. */
async function withTables<T>(database: string, work: (db: Database) => Promise<T>): Promise<T> {
  const driver = await openDriver(database);
  return work(driver).finally(() => driver.close());
}

async function openAccounts(db: Database): Promise<void> {
  for (const statement of (await read('tables.sql')).split(';')) await db.query(statement);
  for (const account of Object.entries(OPENING_CENTS)) await db.query('insert into accounts values ($1, $2)', account);
}

async function runTransfers(database: string): Promise<void> {
  const lines = (await read('events.jsonl')).trim().split('\n');
  const events: { id: string; stream: string; data: Request }[] = lines.map((line) => JSON.parse(line));
  const bank = await connect(app, { database });
  try {
    for (const { id, stream, data } of events) await bank.append(stream, TransferRequested(data, { id }));
    await bank.drain();
    // A drain does not wait for deadlines that lie ahead.
    await setTimeout(1000 * Math.max(...events.map(({ data }) => data.timeoutSeconds ?? 0)));
    await bank.drain();

    console.log('\nTransfers');
    for (const { transferId, from, to, cents } of events.map(({ data }) => data)) {
      const { step, reason } = (await bank.find(transfer, transferId))?.state ?? {};
      const why = step === 'refunded' ? 'the other bank did not confirm in time' : reason;
      console.log(`  ${transferId} ${money(cents)}  ${`${from} to ${to}`.padEnd(25)} ${step}${why ? `: ${why}` : ''}`);
    }
  } finally {
    await bank.close();
  }
}

async function printBalances(db: Database): Promise<void> {
  console.log('\nBalances');
  for (const [id, opening] of Object.entries(OPENING_CENTS)) {
    const { rows } = await db.query('select cents from accounts where id = $1', [id]);
    const ledger = await db.query('select kind, transfer_id from ledger where account = $1 order by 2, cents', [id]);
    const entries = ledger.rows.map(({ kind, transfer_id }) => `${kind} ${transfer_id}`).join(', ');
    console.log(`  ${id.padEnd(5)} ${money(opening)} -> ${money(Number(rows[0]?.cents))}  ${entries}`);
  }
}

process.env.SAGALINE_LOG_LEVEL ??= 'error';
const folder = await mkdtemp(join(tmpdir(), 'sagaline-demo-'));
try {
  const database = `embedded:${folder}`;
  console.log('Running examples/bank/events.jsonl on a new embedded PostgreSQL…');
  await withTables(database, openAccounts);
  await runTransfers(database);
  await withTables(database, printBalances);
} finally {
  await rm(folder, { recursive: true });
}
