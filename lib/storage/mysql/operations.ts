import type { Operations } from '../port/storage.js';
import { toReport } from '../schema-state.js';
import { agendaOperations } from './agenda.js';
import { checkingOperations } from './checking.js';
import { claimCommands } from './claim-commands.js';
import { claimDeadlines, postponeDeadlines } from './claim-deadlines.js';
import { claimInGroup } from './claim-in-group.js';
import { commitPage } from './commit-page.js';
import { lockConsumer, readCheckpoints } from './consumer.js';
import { controlOperations } from './control/index.js';
import { selectionOperations } from './control/selections.js';
import { holdDeadlineLeases, releaseDeadlineLeases } from './deadline-leases.js';
import { findEarlierWork, findStartWithoutId } from './earlier-work.js';
import { erasureOperations } from './erasure.js';
import { groupOperations } from './groups.js';
import { historyOperations } from './history-operations.js';
import { readSchemaState } from './inspect-schema.js';
import { loadRecipients } from './load-recipients.js';
import { migrate } from './migrate.js';
import { readEventsById } from './read-events-by-id.js';
import { readPage } from './read-page.js';
import { readWork } from './read-work.js';
import { readRecurrences, saveRecurrence } from './recurrences.js';
import { expireLeases, readInheritance, readRegistrations, register } from './registrations.js';
import { removeCaptured, removeEnded, removeOrphanSteps } from './retention.js';
import { readBlocking, rewind } from './rewind.js';
import { findSecondKeys } from './second-keys.js';
import { serverlessOperations } from './serverless.js';
import { recordCommandAttempt, settleCommand, settleTogether } from './settle-command.js';
import { leave, recordAttempt, sharePartitions } from './share-partitions.js';
import { atomic, type Implementation } from './sql.js';
import { storeEvents } from './store-events.js';
import { numberEvents, readStream } from './topics.js';
import { findInstances, readWatched } from './waiting.js';

/** An operation that is not wrapped here is one statement, or opens its transaction only once it finds work. */
export const operations: Implementation<Operations> = {
  storeEvents,
  readEventsById,
  readStream,
  numberEvents,

  inspectSchema: (sql) => readSchemaState(sql).then(toReport),
  migrate,
  lockConsumer: async (sql, sagaType, isExclusive) => void (await lockConsumer(sql, sagaType, isExclusive)),
  readRegistrations,
  readInheritance,
  register: atomic(register),
  expireLeases: atomic(expireLeases),

  sharePartitions: atomic(sharePartitions),
  leave: atomic(leave),
  readPage,
  loadRecipients,
  findSecondKeys,
  findEarlierWork: (sql, sagaType, barrier) => sql.inSnapshot((tx) => findEarlierWork(tx, sagaType, barrier)),
  findStartWithoutId: (sql, sagaType, types) => sql.inSnapshot((tx) => findStartWithoutId(tx, sagaType, types)),
  recordAttempt,
  commitPage: atomic(commitPage),
  readBlocking,
  rewind: atomic(rewind),
  readWork: (sql, sagaTypes, groups) => sql.inSnapshot((tx) => readWork(tx, sagaTypes, groups)),

  holdDeadlineLeases,
  releaseDeadlineLeases,
  claimDeadlines,
  postponeDeadlines: atomic(postponeDeadlines),
  readRecurrences,
  saveRecurrence,

  readWatched,
  findInstances,

  claimCommands,
  claimInGroup,
  recordCommandAttempt,
  settleCommand: atomic(settleCommand),
  settleTogether: atomic(settleTogether),

  readLowestCheckpoints: (sql, sagaType) => readCheckpoints(sql, sagaType, 'min'),
  removeEnded: atomic(removeEnded),
  removeOrphanSteps,
  removeCaptured,

  ...erasureOperations,
  ...checkingOperations,
  ...groupOperations,
  ...historyOperations,
  ...serverlessOperations,
  ...agendaOperations,
  ...controlOperations,
  ...selectionOperations,
};
