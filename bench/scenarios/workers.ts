import type { Run, Scenario } from '../harness/scenario.js';
import { applySagaline } from '../systems/sagaline.js';

function withWorkers(workers: number): Run {
  return {
    name: `workers/${workers}`,
    measure: (trial) => applySagaline(trial, { transfers: trial.scaled(0.15), workers, waitMs: 5, isDelayed: true }),
  };
}

const [one, four] = [withWorkers(1), withWorkers(4)];

export const workers: Scenario = {
  name: 'workers',
  about: 'async handlers that wait 5 ms, at +10 ms; sharing out the partitions is in the timing',
  runs: [one, four],
  targets: [{ claim: '4 workers, times one', of: four, over: [one], atLeast: 3 }],
};
