import type { Run, Scenario } from '../harness/scenario.js';
import { applySagaline, publish } from '../systems/sagaline.js';
import { storeInstances } from '../systems/sagaline-tables.js';
import { sagaline as normal } from './apply.js';

const longBacklog: Run = {
  name: 'growth/long-backlog',
  measure: (trial) => applySagaline(trial, { transfers: trial.scaled(10) }),
};

const manyInstances: Run = {
  name: 'growth/many-instances',
  measure: (trial) =>
    applySagaline(trial, {
      transfers: trial.scaled(1),
      burden: {
        name: 'stored instances',
        history: trial.scaled(50),
        async fill(database, backlog) {
          await publish(database, backlog);
          await storeInstances(database, trial.scaled(50));
        },
      },
    }),
};

export const growth: Scenario = {
  name: 'growth',
  about: '10 times the backlog, and the usual backlog beside 50 times as many stored instances',
  runs: [normal, longBacklog, manyInstances],
  targets: [
    { claim: 'long backlog: share of the normal rate', of: longBacklog, over: [normal], atLeast: 0.8 },
    { claim: "long backlog: the worker's peak MB", of: longBacklog, figure: 'peakMb', atMost: 250 },
    { claim: 'many instances: share of the normal rate', of: manyInstances, over: [normal], atLeast: 0.8 },
    { claim: "many instances: the worker's peak MB", of: manyInstances, figure: 'peakMb', atMost: 250 },
  ],
};
