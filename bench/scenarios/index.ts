import type { Scenario } from '../harness/scenario.js';
import { apply } from './apply.js';
import { bulk, bulkOnMariadb } from './bulk.js';
import { check } from './check.js';
import { control } from './control.js';
import { deadlines } from './deadlines.js';
import { delayed } from './delayed.js';
import { endToEnd, endToEndDelayed, endToEndOnMariadb } from './end-to-end.js';
import { growth } from './growth.js';
import { latency } from './latency.js';
import { mariadb } from './mariadb.js';
import { publishing } from './publish.js';
import { undelivered } from './undelivered.js';
import { waiting } from './waiting.js';
import { waitingGroup } from './waiting-group.js';
import { workers } from './workers.js';

export const scenarios: readonly Scenario[] = [
  apply,
  delayed,
  endToEnd,
  endToEndDelayed,
  deadlines,
  latency,
  waiting,
  publishing,
  growth,
  check,
  workers,
  undelivered,
  waitingGroup,
  mariadb,
  endToEndOnMariadb,
  control,
  bulk,
  bulkOnMariadb,
];
