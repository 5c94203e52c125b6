import type { Operations } from '../port/storage.js';
import { NUMBERING_BATCH } from '../port/topics.js';
import { toReport } from '../schema-state.js';
import { settlementArgs } from '../settlement-args.js';
import { agendaOperations } from './agenda.js';
import { checkingOperations } from './checking.js';
import { claimDeadlines } from './claim-deadlines.js';
import { commitPage } from './commit-page.js';
import { controlOperations } from './control/index.js';
import { selectionOperations } from './control/selections.js';
import { holdDeadlineLeases, releaseDeadlineLeases } from './deadline-leases.js';
import { erasureOperations } from './erasure.js';
import { expireLeases } from './expire-leases.js';
import { findInstances } from './find-instances.js';
import { groupOperations } from './groups.js';
import { historyOperations } from './history.js';
import { readSchemaState } from './inspect-schema.js';
import { loadRecipients } from './load-recipients.js';
import { readBlocking } from './read-blocking.js';
import { readEventsById } from './read-events-by-id.js';
import { readPage } from './read-page.js';
import { readStream } from './read-stream.js';
import { recordAttempt, recordCommandAttempt } from './record-attempt.js';
import { readRecurrences, saveRecurrence } from './recurrences.js';
import { readInheritance, readRegistrations, register } from './registrations.js';
import { findSecondKeys } from './second-keys.js';
import { serverlessOperations } from './serverless.js';
import type { Implementation } from './sql.js';
import { storeEvents } from './store-events.js';

/** An operation written out here is all in the SQL function that it calls. */
export const operations: Implementation<Operations> = {
  storeEvents,
  readEventsById,
  readStream,
  numberEvents: (sql) => sql.call('number_events', { limit: NUMBERING_BATCH }),

  inspectSchema: (sql) => readSchemaState(sql).then(toReport),
  // On demand, so that a function that never migrates can leave the SQL out of its bundle.
  migrate: async (sql) => (await import('./migrate.js')).migrate(sql),
  async lockConsumer(sql, sagaType, isExclusive) {
    await sql.run('select 1 from {{lock_consumer}}($1::text, $2::boolean)', [sagaType, isExclusive]);
  },
  readRegistrations,
  readInheritance,
  register,
  expireLeases,

  sharePartitions: (sql, request) => sql.call('share_partitions', request),
  leave: (sql, member) => sql.call('leave', member),
  readPage,
  loadRecipients,
  findSecondKeys,
  findEarlierWork: (sql, sagaType, barrier) => sql.call('find_earlier_work', { sagaType, ...barrier }),
  findStartWithoutId: (sql, sagaType, startTypes) => sql.call('find_start_without_id', { sagaType, startTypes }),
  recordAttempt,
  commitPage,
  readBlocking,
  rewind: (sql, sagaType, nowReadable) => sql.call('rewind', { sagaType, mended: nowReadable }),
  readWork: (sql, sagaTypes, groups) => sql.call('read_work', { sagaTypes, groups }),

  holdDeadlineLeases,
  releaseDeadlineLeases,
  claimDeadlines,
  postponeDeadlines: (sql, sagaType, deadlines) => sql.call('postpone_deadlines', { sagaType, deadlines }),
  readRecurrences,
  saveRecurrence,

  readWatched: (sql, watches) => sql.call('read_watched', { watches }),
  findInstances,

  claimCommands: (sql, request) => sql.claim('claim_commands', request),
  claimInGroup: (sql, request) => sql.claim('claim_in_group', request),
  recordCommandAttempt,
  settleCommand: (sql, claim, generation, settlement, isLast) =>
    sql[isLast ? 'callLast' : 'call']('settle_command', settlementArgs(claim, generation, settlement)),
  settleTogether: (sql, commands) => sql.call('settle_together', { commands }),

  readLowestCheckpoints: (sql, sagaType) => sql.value('{{lowest_checkpoints}}($1::text)', [sagaType]),
  removeEnded: (sql, request) => sql.claim('remove_ended', request),
  removeOrphanSteps: (sql, sagaType, before, limit) => sql.call('remove_orphan_steps', { sagaType, before, limit }),
  removeCaptured: (sql, age, limit) => sql.call('remove_captured', { age, limit }),

  ...erasureOperations,
  ...checkingOperations,
  ...groupOperations,
  ...historyOperations,
  ...serverlessOperations,
  ...agendaOperations,
  ...controlOperations,
  ...selectionOperations,
};
