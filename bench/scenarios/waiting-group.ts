import type { Sample } from '../harness/sample.js';
import type { Run, Scenario } from '../harness/scenario.js';
import { expectCounts, type Trial } from '../harness/trial.js';
import { publish, work } from '../systems/sagaline.js';
import { APPLIED, commandsOf, ENDED, PAUSE_REFUNDS, storeRefunds } from '../systems/sagaline-tables.js';
import { TransferRequested } from '../workers/bank.js';
import { bookedOnce, EVENT_TYPES, LEDGER, range, transferAt } from '../workload.js';

interface Backlog {
  /** Refunds that wait, as a multiple of the size. */
  readonly factor: number;
  /** Without one their group is paused. */
  readonly refundRate?: string;
}

function beside(name: string, { factor, refundRate }: Backlog): Run {
  return {
    name: `waiting-group/${name}`,
    async measure(trial: Trial): Promise<Sample> {
      const [transfers, refunds] = [trial.scaled(0.2), trial.scaled(factor)];
      const database = await trial.database(`starts, a ledger and ${refunds} refunds`, async (empty) => {
        await empty.query(LEDGER);
        await publish(
          empty,
          range(transfers, (index) => TransferRequested(transferAt(index))),
        );
        await storeRefunds(empty, refunds);
      });
      const isPaused = refunds > 0 && !refundRate;
      if (isPaused) await database.query(PAUSE_REFUNDS);
      const options = { replies: 'write', refundRate } as const;
      const sample = await work(trial, database, options, [APPLIED, EVENT_TYPES.length * transfers]);
      await expectCounts(database, {
        ...bookedOnce(transfers),
        [ENDED]: transfers,
        // A limited backlog must have moved, and must have lasted.
        [`select ((${commandsOf('old-', 'pending')}) between 1 and ${refunds - 1})::integer`]: refundRate ? 1 : 0,
        ...(isPaused && { [commandsOf('old-', 'pending')]: refunds }),
      });
      return sample;
    },
  };
}

const none = beside('none', { factor: 0 });
const paused = beside('paused', { factor: 5 });
const limited = beside('limited', { factor: 5, refundRate: '25/s' });

export const waitingGroup: Scenario = {
  name: 'waiting-group',
  about:
    'transfers from end to end, while 5 times the size in commands wait on a paused group, or on one that runs at 25/s',
  runs: [none, paused, limited],
  targets: [
    { claim: 'beside a paused group: share of the normal rate', of: paused, over: [none], atLeast: 0.9 },
    { claim: 'beside a limited group: share of the normal rate', of: limited, over: [none], atLeast: 0.9 },
  ],
};
