// JavaScript, so that the type check passes without the peers installed.
import { DBOS, DBOSClient } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { serve } from '../harness/serve.ts';
import { BOOK, backlog, batches } from '../workload.ts';

const QUEUE = 'transfers';
const VERSION = 'bench';
const HOUR = 3600;
const REPLIES = { Debit: 'Debited', Credit: 'Credited' };

// It uses pg in a way that pg warns of, in every process.
process.noDeprecation = true;

let pool;
let replies;
let go;
// The first workflows are dequeued before the clock starts, and wait here.
const started = new Promise((resolve) => {
  go = resolve;
});

/** Writes or runs a command, then waits for its reply. The timeout is the deadline. */
async function request(type, data) {
  const { transferId, cents } = data;
  const write = replies
    ? { name: 'book', text: BOOK, values: [transferId, type, cents] }
    : {
        name: 'send',
        text: 'insert into outbox (saga_id, type, data) values ($1, $2, $3)',
        values: [transferId, type, data],
      };
  await DBOS.runStep(async () => void (await pool.query(write)), { name: type });
  if (replies) await DBOS.send(transferId, { transferId }, REPLIES[type]);
  if (!(await DBOS.recv(REPLIES[type], HOUR))) throw new Error(`${type} had no reply.`);
}

DBOS.registerWorkflow(
  async (data) => {
    await started;
    await request('Debit', data);
    await request('Credit', data);
    return 'done';
  },
  { name: 'transfer' },
);

function launch(url, isDelayed) {
  DBOS.setConfig({
    name: 'bank',
    applicationVersion: VERSION,
    systemDatabaseUrl: url,
    // At +10 ms its rate is bound by its connections.
    systemDatabasePoolSize: isDelayed ? 64 : 24,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  return DBOS.launch();
}

serve({
  async fill({ url, transfers, replies }) {
    await launch(url);
    await DBOS.registerQueue(QUEUE, {
      workerConcurrency: 100,
      minPollingIntervalMs: 50,
    });
    await DBOS.shutdown();
    const client = await DBOSClient.create({ systemDatabaseUrl: url, applicationName: 'bank' });
    const options = { queueName: QUEUE, workflowName: 'transfer', appVersion: VERSION };
    const [starts, ...followUps] = batches(backlog(transfers), transfers);
    await Promise.all(starts.map(({ data }) => client.enqueue({ ...options, workflowID: data.transferId }, data)));
    for (const events of replies ? [] : followUps)
      await Promise.all(events.map(({ type, data }) => client.send(data.transferId, data, type)));
    await client.destroy();
  },
  async load(job) {
    replies = job.replies;
    pool = new pg.Pool({ connectionString: job.url, max: 8 });
    await launch(job.url, job.isDelayed);
  },
  go: () => go(),
});
