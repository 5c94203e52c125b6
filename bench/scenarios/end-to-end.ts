import { mariadb } from '../harness/mariadb.js';
import type { Sample } from '../harness/sample.js';
import type { Run, Scenario } from '../harness/scenario.js';
import { expectCounts, type Trial } from '../harness/trial.js';
import { runCommandFloor } from '../systems/command-floor.js';
import { runDbos } from '../systems/peers.js';
import { publish, work } from '../systems/sagaline.js';
import { APPLIED, expectEndState } from '../systems/sagaline-tables.js';
import { type Replies, TransferRequested } from '../workers/bank.js';
import { bookedOnce, EVENT_TYPES, LEDGER, range, transferAt } from '../workload.js';

interface Setting {
  /** Transfers, as a multiple of the size. */
  readonly factor: number;
  readonly isDelayed?: boolean;
  readonly isMariadb?: boolean;
}

async function runTransfers(trial: Trial, replies: Replies, { factor, ...options }: Setting): Promise<Sample> {
  const transfers = trial.scaled(factor);
  const events = EVENT_TYPES.length * transfers;
  const starts = range(transfers, (index) => TransferRequested(transferAt(index)));
  const database = await trial.database(`${transfers} starts and a ledger`, async (empty) => {
    await empty.query(LEDGER);
    await publish(empty, starts);
  });
  const sample = await work(trial, database, { replies, ...options }, [APPLIED, events]);
  await expectEndState(database, { states: { '"done"': transfers }, commands: 0, history: events });
  await expectCounts(database, bookedOnce(replies === 'write' ? transfers : 0));
  return sample;
}

function runsOf(scenario: string, setting: Setting): [writes: Run, onlyReplies: Run, floor: Run] {
  const run = (system: string, measure: Run['measure']): Run => ({
    name: `${scenario}/${system}`,
    ...(setting.isMariadb && { dialect: mariadb }),
    measure,
  });
  return [
    run('sagaline', (trial) => runTransfers(trial, 'write', setting)),
    run('sagaline-reply-only', (trial) => runTransfers(trial, 'only', setting)),
    run('floor', (trial) => runCommandFloor(trial, { ...setting, transfers: trial.scaled(setting.factor) })),
  ];
}

function dbosOf(scenario: string, isDelayed: boolean): Run {
  return {
    name: `${scenario}/dbos`,
    measure: (trial) => runDbos(trial, { transfers: trial.scaled(0.02), replies: true, isDelayed }),
  };
}

const factor = 0.5;
const [writes, onlyReplies, floor] = runsOf('end-to-end', { factor });
const prepared: Run = {
  name: 'end-to-end/floor-prepared',
  measure: (trial) => runCommandFloor(trial, { transfers: trial.scaled(factor), isPrepared: true }),
};
const dbos = dbosOf('end-to-end', false);

export const endToEnd: Scenario = {
  name: 'end-to-end',
  about: 'whole transfers: each command makes one SQL write and publishes its reply, or only replies',
  runs: [writes, onlyReplies, floor, prepared, dbos],
  targets: [
    { claim: 'commands that write: share of the floor', of: writes, over: [floor], atLeast: 0.6 },
    { claim: 'commands that write: times DBOS', of: writes, over: [dbos], atLeast: 8 },
    { claim: 'commands that only reply: share of the floor', of: onlyReplies, over: [floor], atLeast: 1.5 },
    { claim: "commands that write: the worker's peak MB", of: writes, figure: 'peakMb', atMost: 250 },
    { claim: "commands that only reply: the worker's peak MB", of: onlyReplies, figure: 'peakMb', atMost: 250 },
  ],
};

export const endToEndDelayed: Scenario = {
  name: 'end-to-end-delayed',
  about: 'the same, with 10 ms added to each round trip',
  runs: [...runsOf('end-to-end-delayed', { factor: 0.025, isDelayed: true }), dbosOf('end-to-end-delayed', true)],
  targets: [],
};

export const endToEndOnMariadb: Scenario = {
  name: 'end-to-end-mariadb',
  about: 'the same, on MariaDB',
  runs: runsOf('end-to-end-mariadb', { factor: 0.1, isMariadb: true }),
  targets: [],
};
