import { mariadb as dialect } from '../harness/mariadb.js';
import type { Run, Scenario } from '../harness/scenario.js';
import { perMessageOnMariadb } from '../systems/by-hand-mariadb.js';
import { applySagaline } from '../systems/sagaline.js';

const sagaline: Run = {
  name: 'mariadb/sagaline',
  dialect,
  measure: (trial) => applySagaline(trial, { transfers: trial.scaled(1) }),
};

const perMessage = [24, 4].map((lanes) => ({
  lanes,
  run: {
    name: `mariadb/per-message-${lanes}`,
    dialect,
    measure: (trial) => perMessageOnMariadb(trial, { transfers: trial.scaled(0.1), lanes }),
  } satisfies Run,
}));

export const mariadb: Scenario = {
  name: 'mariadb',
  about: 'the backlog of apply, on MariaDB',
  runs: [sagaline, ...perMessage.map(({ run }) => run)],
  targets: perMessage.map(({ lanes, run }) => ({
    claim: `times one transaction per message, ${lanes} at a time`,
    of: sagaline,
    over: [run],
    atLeast: 5,
  })),
};
