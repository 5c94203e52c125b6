// JavaScript, so that the type check passes without the peers installed.
import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import pg from 'pg';
import { serve } from '../harness/serve.ts';
import { applyMessage } from '../workers/apply-message.ts';
import { BY_INDEX } from '../workers/by-hand.ts';
import { backlog } from '../workload.ts';

const CONCURRENCY = 24;
const logger = new Logger(() => (level, message) => level === 'error' && console.error(message));

let jobs;
let work;

async function openPool(config) {
  const pool = new pg.Pool({ ...config, idleTimeoutMillis: 0 });
  pool.on('error', console.error).on('connect', (client) => client.on('error', console.error));
  const clients = await Promise.all(Array.from({ length: config.max }, () => pool.connect()));
  for (const client of clients) client.release();
  return pool;
}

async function apply(event) {
  const client = await work.connect();
  await applyMessage(client, event);
  client.release();
}

serve({
  async fill({ url, transfers }) {
    const utils = await makeWorkerUtils({ connectionString: url, logger });
    await utils.migrate();
    const events = [...backlog(transfers)];
    const firstAt = Date.now() - events.length;
    // A queue per saga keeps its events apart, and `runAt` keeps them in order.
    await utils.addJobs(
      events.map((event, seq) => ({
        identifier: 'apply',
        payload: { ...event, seq },
        queueName: event.data.transferId,
        runAt: new Date(firstAt + seq),
      })),
    );
    await utils.release();
  },
  async load({ url }) {
    jobs = await openPool({ connectionString: url, max: CONCURRENCY + 2 });
    work = await openPool({ connectionString: url, max: CONCURRENCY, options: BY_INDEX });
  },
  async go() {
    // No local queue: fetching jobs in batches loses the order within a saga.
    const worker = { concurrentJobs: CONCURRENCY, pollInterval: 50 };
    await run({ pgPool: jobs, logger, noHandleSignals: true, crontab: '', taskList: { apply }, preset: { worker } });
  },
});
