import type { Run, Scenario } from '../harness/scenario.js';
import { applyByHand } from '../systems/by-hand.js';
import { runDbos, runGraphile } from '../systems/peers.js';
import { applySagaline } from '../systems/sagaline.js';

/** The rate that other scenarios compare theirs with. */
export const sagaline: Run = {
  name: 'apply/sagaline',
  measure: (trial) => applySagaline(trial, { transfers: trial.scaled(1) }),
};
const floor: Run = {
  name: 'apply/floor',
  measure: (trial) => applyByHand(trial, 'floor', { transfers: trial.scaled(1), shards: 4 }),
};
const perMessage24: Run = {
  name: 'apply/per-message-24',
  measure: (trial) => applyByHand(trial, 'per-message', { transfers: trial.scaled(0.1), shards: 24 }),
};
const perMessage4: Run = {
  name: 'apply/per-message-4',
  measure: (trial) => applyByHand(trial, 'per-message', { transfers: trial.scaled(1), shards: 4 }),
};
const dbos: Run = { name: 'apply/dbos', measure: (trial) => runDbos(trial, { transfers: trial.scaled(0.025) }) };
const graphile: Run = {
  name: 'apply/graphile-worker',
  measure: (trial) => runGraphile(trial, { transfers: trial.scaled(0.02) }),
};

export const apply: Scenario = {
  name: 'apply',
  about: 'a backlog of transfers, each with 3 events, 2 commands written and 1 deadline set and cancelled',
  runs: [sagaline, floor, perMessage24, perMessage4, dbos, graphile],
  targets: [
    { claim: 'share of the floor', of: sagaline, over: [floor], atLeast: 0.45 },
    { claim: 'times one transaction per message, 24 at a time', of: sagaline, over: [perMessage24], atLeast: 10 },
    { claim: 'times one transaction per message, 4 at a time', of: sagaline, over: [perMessage4], atLeast: 5 },
    { claim: 'times DBOS', of: sagaline, over: [dbos], atLeast: 50 },
    { claim: "the worker's peak MB", of: sagaline, figure: 'peakMb', atMost: 250 },
  ],
};
