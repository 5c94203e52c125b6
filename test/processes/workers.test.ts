import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import bank, { TransferRequested } from '../../examples/bank/sagaline.app.js';
import { byDialect, createAppDatabase, describeServer } from '../support/database.js';
import { open, openRecorder, outbox, range, undelivered } from '../support/engine.js';
import { Added, began, noted } from '../support/recorder.js';
import { TABLES } from './mysql-bank.js';

const settings = {
  'saga.consumer': { 'lease-timeout': '1s', 'error-handler': 'dead-letter-key' },
  'saga.deadlines.lease-timeout': '1s',
};
let folder: string;

beforeAll(async () => {
  await mkdir('.cache', { recursive: true });
  folder = await mkdtemp('.cache/worker-');
  await build({
    entryPoints: ['test/processes/worker.ts'],
    outdir: folder,
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    splitting: true,
    alias: { sagaline: './lib/index.ts' },
  });
});

afterAll(() => rm(folder, { recursive: true }));

function startWorker(db, options = {}) {
  const child = spawn(
    process.execPath,
    [`${folder}/worker.js`, JSON.stringify({ database: db.url, settings, ...options })],
    { stdio: ['ignore', 'pipe', 'inherit'] },
  );
  const worker = { child, output: '', exited: once(child, 'close') };
  child.stdout.on('data', (text) => {
    worker.output += text;
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return worker;
}

/** Starts a worker again each time it dies, as a supervisor would. */
function supervise(db) {
  const supervisor = { deaths: 0, isOver: false };
  const start = () => startWorker(db).exited.then(() => !supervisor.isOver && ++supervisor.deaths && start());
  start();
  return supervisor;
}

async function setUp() {
  const db = await createAppDatabase();
  await db.query('create table booked (note text, attempt int)');
  return { db, app: await openRecorder(db, {}, settings) };
}

const owners = async (db) =>
  (await db.query('select distinct owner from sagaline_partitions where owner is not null')).map((row) => row.owner);

describeServer('worker processes', () => {
  it('Two lease holders: a frozen worker that wakes commits nothing', async () => {
    const { db, app } = await setUp();
    await app.publish(began('k', 'freeze'));
    const frozen = startWorker(db, { freezes: true });
    await expect.poll(() => frozen.output).toBe('frozen\n');
    startWorker(db);
    await expect.poll(() => db.query('select from booked')).toHaveLength(1);

    frozen.child.kill('SIGCONT');

    // It rejoins only after its commit has been refused.
    await expect.poll(() => owners(db)).toHaveLength(2);
    await app.drain();
    expect(await app.seen('k')).toEqual(['freeze']);
    expect(await db.query('select from booked union all select from sagaline_history')).toHaveLength(2);
  });

  it.each([
    ['an event', 'kill'],
    ['a deadline', 'schedule kill'],
  ])(
    'Message kills the worker: %s is dead-lettered after 3 recorded deaths, and its neighbours lose nothing',
    async (_, note) => {
      const { db, app } = await setUp();
      await app.publish(range(20).map((id) => began(id, id === 10 ? note : 'schedule fine')));
      const supervisor = supervise(db);
      try {
        await expect
          .poll(() => undelivered(db), { timeout: 50_000 })
          .toMatchObject([
            { saga_id: '10', status: 'dead-lettered', attempts: 3, error: expect.stringContaining('died') },
          ]);
        await expect
          .poll(() => db.query(`select from saga_instances where state::text like '%"schedule fine","timeout:fine"]%'`))
          .toHaveLength(19);
      } finally {
        supervisor.isOver = true;
      }
      expect(await db.query('select sum(failed)::int as n from sagaline_counts')).toEqual([{ n: 3 }]);
      expect(supervisor.deaths).toBeGreaterThanOrEqual(4);
    },
  );

  it('dead-letters a command that kills its worker, and its neighbours lose nothing', async () => {
    const { db, app } = await setUp();
    await app.publish(range(8).map((id) => began(id, id === 2 ? 'send kill' : 'send fine')));
    const supervisor = supervise(db);
    try {
      await expect
        .poll(() => outbox(db), { timeout: 50_000 })
        .toMatchObject([{ saga_id: '2', status: 'dead-lettered', attempts: 3 }]);
    } finally {
      supervisor.isOver = true;
    }
    expect(await db.query('select * from booked')).toEqual(range(7).map(() => ({ note: 'fine', attempt: 1 })));
  });

  it('Old code passes a new event: the new worker applies it once, and the old one leaves', async () => {
    const { db, app } = await setUp();
    await app.publish(began('k'));
    const v1 = startWorker(db);
    await expect.poll(() => app.seen('k')).toEqual(['began']);
    startWorker(db, { hooks: { handlesAdded: true } });
    await expect.poll(() => db.query('select generation from sagaline_consumers')).toEqual([{ generation: 2 }]);

    await app.publish([Added({ id: 'k', note: 'added' }), noted('k', 'next')]);

    await v1.exited;
    expect(v1.output).toBe('superseded\n');
    await expect.poll(() => app.seen('k')).toEqual(['began', 'added', 'next']);
    expect(await db.query('select from saga_deadline_locks where owner like $1', [`%-${v1.child.pid}-%`])).toEqual([]);
  });

  it('Renamed saga: a minified bundle finds the instance, under the same generation', async () => {
    const { db, app } = await setUp();
    await app.publish(began('k'));
    await app.drain();
    await app.publish(noted('k', 'next'));
    startWorker(db);
    await expect.poll(() => app.seen('k')).toEqual(['began', 'next']);
    expect(await db.query('select generation from sagaline_consumers')).toEqual([{ generation: 1 }]);
  });

  const total = byDialect({ postgres: 5000, mysql: 1000 });

  it(`books ${total} transfers exactly once with one of 3 workers killed and one frozen`, {
    timeout: 240_000,
  }, async () => {
    const db = await createAppDatabase();
    await db.query(byDialect({ postgres: readFileSync('examples/bank/tables.sql', 'utf8'), mysql: TABLES }));
    await db.query(`insert into accounts values ${range(1000).map((n) => `('${n}', 100000)`)}`);
    // The frozen worker's transactions keep their accounts locked until they time out.
    const options = {
      app: 'bank',
      settings: { 'saga.consumer.lease-timeout': '3s', 'commands.handler-timeout': '10s' },
    };
    const app = await open(bank, db, options.settings);
    const [killed, frozen] = range(3).map(() => startWorker(db, options));
    await expect.poll(() => owners(db)).toHaveLength(3);
    const booked = async () => (await db.query('select count(*)::int as n from ledger'))[0].n;
    const transfers = range(total).map((n) =>
      TransferRequested({ transferId: `t${n}`, from: `${n % 1000}`, to: `${(n * 7 + 1) % 1000}`, cents: 1 + (n % 9) }),
    );
    const patience = { timeout: 200_000, interval: 100 };

    await app.append('requests', transfers);
    await expect.poll(booked, patience).toBeGreaterThan(200);
    killed.child.kill('SIGKILL');
    frozen.child.kill('SIGSTOP');
    await expect.poll(() => owners(db), patience).toHaveLength(1);
    expect(await booked()).toBeLessThan(2 * total);
    frozen.child.kill('SIGCONT');
    await expect
      .poll(() => db.query('select sum(ended)::int as n from sagaline_counts'), patience)
      .toEqual([{ n: total }]);

    expect(await app.drain()).toEqual({ blocked: [] });
    const entries = 'select min(kind) as one, max(kind) as other, count(*)::int as n from ledger group by transfer_id';
    expect(await db.query(`select one, other, n, count(*)::int from (${entries}) t group by 1, 2, 3`)).toEqual([
      { one: 'credit', other: 'debit', n: 2, count: total },
    ]);
    expect(await db.query('select sum(cents)::int as n from accounts')).toEqual([{ n: 100_000_000 }]);
  });
});
