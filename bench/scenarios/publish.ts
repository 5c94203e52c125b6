import type { Run, Sample, Scenario } from '../harness/scenario.js';
import { expectCounts, type Trial } from '../harness/trial.js';
import { publish, startWorker } from '../systems/sagaline.js';
import { CAPTURED, PLAIN_INSERT, PLAIN_TABLE } from '../systems/sagaline-tables.js';
import type { PublisherJob } from '../workers/publisher.js';

async function measure(trial: Trial, { isPlain = false, hasWorker = false }): Promise<Sample> {
  const events = trial.scaled(0.75);
  const database = await trial.database('a plain table', async (empty) => {
    await publish(empty, []);
    await empty.query(PLAIN_TABLE);
  });
  if (hasWorker) await startWorker(trial, database);
  const job: PublisherJob = { url: database.url, events, insert: isPlain ? PLAIN_INSERT : undefined };
  const publisher = await trial.worker('workers/publisher.ts', job, { isProfiled: !isPlain });
  const { rate } = await trial.time([publisher], events);
  await expectCounts(database, { [isPlain ? 'select count(*) from plain' : CAPTURED]: events });
  return { events, rate };
}

const plain: Run = { name: 'publish/plain-insert', measure: (trial) => measure(trial, { isPlain: true }) };
const sagaline: Run = { name: 'publish/sagaline', measure: (trial) => measure(trial, {}) };
// No saga handles these events, so this shows what waking a worker costs and not how applying competes for cores.
const watched: Run = { name: 'publish/sagaline-with-worker', measure: (trial) => measure(trial, { hasWorker: true }) };

export const publishing: Scenario = {
  name: 'publish',
  about: 'one event per transaction from 8 connections',
  runs: [sagaline, plain, watched],
  targets: [
    { claim: 'share of a plain insert into a table with the same indexes', of: sagaline, over: [plain], atLeast: 0.7 },
    { claim: 'share of that rate kept while a worker runs', of: watched, over: [sagaline], atLeast: 0.9 },
  ],
};
