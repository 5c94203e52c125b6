import type { InstanceChanges } from '../../delivery/model.js';
import { WAITING } from '../../delivery/queue.js';
import { readCommandFailure } from '../../delivery/route.js';
import { tally } from '../../delivery/tally.js';
import type { Commit } from '../port/consumers.js';
import type { Sql } from './sql.js';

function instanceRows(changes: readonly InstanceChanges[]): object[] {
  const rows = changes.flatMap(({ sagaId, saved, before, steps, restarted }) => {
    if (!saved) return [];
    const applied = steps.filter(({ skipped }) => !skipped).length;
    return {
      sagaId: sagaId as string,
      ...saved,
      version: before?.version,
      steps: applied,
      restarted: restarted || undefined,
    };
  });
  // One order for every writer, so that two pages cannot deadlock.
  return rows.sort((a, b) => (a.sagaId < b.sagaId ? -1 : 1));
}

function secondKeyChanges(changes: readonly InstanceChanges[]): object | null {
  const freed = changes.flatMap(({ sagaId, restarted }) => (restarted ? [sagaId] : []));
  const claimed = changes.flatMap(({ sagaId, associated }) => associated.map((claim) => ({ sagaId, ...claim })));
  const touched = new Set([...changes, ...claimed].flatMap(({ secondKey }) => secondKey ?? []));
  return freed.length + touched.size === 0 ? null : { freed, claimed, touched: [...touched] };
}

export function commitPage(sql: Sql, commit: Commit): Promise<void> {
  const { changes, quieted, by, withInstances, ...guards } = commit;
  const { deadlineLocks } = sql.tables;
  const gather = (rowsOf: (change: InstanceChanges) => readonly unknown[]): unknown[] => changes.flatMap(rowsOf);
  const setAside = gather(({ sagaId, secondKey, partition, added, moved }) => [
    ...added.map(({ message, standing }) => ({ sagaId, secondKey, partition, ...message, ...standing })),
    ...moved.map(({ message, ...to }) => ({ ...to, ...message, ...WAITING, dueAt: message.time })),
  ]);

  return sql.call('commit_page', {
    ...guards,
    lease: by === 'deadlines' && deadlineLocks ? { table: deadlineLocks.toLowerCase(), name: commit.sagaType } : null,
    instances: withInstances ? instanceRows(changes) : [],
    deadlines: {
      consumed: gather(({ sagaId, consumed }) => consumed.map(({ type, key, id }) => ({ sagaId, type, key, id }))),
      cleared: gather(({ sagaId, cleared, before }) => (cleared && before ? [sagaId] : [])),
      cancelled: gather(({ sagaId, cancelled, before }) =>
        before ? cancelled.map((ref) => ({ sagaId, ...ref })) : [],
      ),
      scheduled: gather(({ sagaId, partition, scheduled }) => scheduled.map((row) => ({ sagaId, partition, ...row }))),
    },
    undelivered: {
      removed: gather(({ removed }) => removed),
      updated: gather(({ updated }) => updated.map(({ seq, standing }) => ({ seq, ...standing }))),
      quieted,
      added: by === 'consumer' ? setAside : [],
    },
    queued: by === 'deadlines' ? setAside : [],
    commands: gather(({ sagaId, commands }) => commands.map((row, index) => ({ sagaId, ...row, first: index === 0 }))),
    deadLetteredCommands: gather(({ sagaId, deadLetteredCommands }) =>
      deadLetteredCommands.map((message) => ({ sagaId, ...message, ...readCommandFailure(message.data) })),
    ),
    events: gather(({ events }) => events),
    steps: gather(({ sagaId, steps }) =>
      steps.map(({ message: { id, type, topic, position }, skipped, state, detail, orphan }) => ({
        sagaId,
        id,
        type,
        topic,
        position: position ?? undefined,
        skipped: skipped ?? undefined,
        state: state ?? undefined,
        detail: detail ?? undefined,
        orphan: orphan || undefined,
      })),
    ),
    counts: tally(changes),
    secondKeys: secondKeyChanges(changes),
  });
}
