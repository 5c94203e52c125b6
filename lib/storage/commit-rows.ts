import type { Envelope } from '../definition/envelope.js';
import type { Address } from '../delivery/address.js';
import type { DeadlineRef, Incoming, InstanceChanges, NewDeadline, SkipReason, Standing } from '../delivery/model.js';
import { WAITING } from '../delivery/queue.js';
import { readCommandFailure } from '../delivery/route.js';
import { type Tally, tally } from '../delivery/tally.js';
import type { Commit } from './port/consumers.js';

type Of<Row> = Row & Pick<Address, 'sagaId'>;

export interface InstanceRow {
  readonly sagaId: string;
  readonly state: string;
  readonly upgradeCount: number;
  readonly ended: boolean;
  /** The version that was read; none for a new instance. */
  readonly version: number | null | undefined;
  /** How much the version rises. */
  readonly steps: number;
  readonly restarted?: true | undefined;
}

export interface QueueRow extends Address, Incoming, Standing {
  readonly partition: number;
}

export interface StepRow extends Of<Pick<Incoming, 'id' | 'type' | 'topic'>> {
  readonly position: number | undefined;
  readonly skipped: SkipReason | undefined;
  readonly state: string | undefined;
  readonly detail: string | undefined;
  readonly orphan: true | undefined;
}

/** A commit's changes, table by table. */
export interface CommitRows {
  readonly instances: readonly InstanceRow[];
  readonly deadlines: {
    readonly consumed: readonly Of<Pick<Incoming, 'type' | 'key' | 'id'>>[];
    readonly cleared: readonly (string | null)[];
    readonly cancelled: readonly Of<DeadlineRef>[];
    readonly scheduled: readonly Of<NewDeadline & { readonly partition: number }>[];
  };
  readonly undelivered: {
    readonly removed: readonly number[];
    readonly updated: readonly (Standing & { readonly seq: number })[];
    readonly quieted: readonly number[];
    readonly added: readonly QueueRow[];
  };
  /** Claimed deadlines that go on in their instances' queues. */
  readonly queued: readonly QueueRow[];
  readonly commands: readonly Of<Envelope & { readonly first: boolean }>[];
  readonly deadLetteredCommands: readonly Of<Incoming & { readonly attempts: number; readonly error: string }>[];
  readonly events: readonly Envelope[];
  readonly steps: readonly StepRow[];
  readonly counts: Tally;
  readonly secondKeys: {
    /** Instances whose keys are free again. */
    readonly freed: readonly (string | null)[];
    readonly claimed: readonly Of<InstanceChanges['associated'][number]>[];
    readonly touched: readonly string[];
  } | null;
}

function instanceRows(changes: readonly InstanceChanges[]): InstanceRow[] {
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

function secondKeyChanges(changes: readonly InstanceChanges[]): CommitRows['secondKeys'] {
  const freed = changes.flatMap(({ sagaId, restarted }) => (restarted ? [sagaId] : []));
  const claimed = changes.flatMap(({ sagaId, associated }) => associated.map((claim) => ({ sagaId, ...claim })));
  const touched = new Set([...changes, ...claimed].flatMap(({ secondKey }) => secondKey ?? []));
  return freed.length + touched.size === 0 ? null : { freed, claimed, touched: [...touched] };
}

export function commitRows({ changes, quieted, by, withInstances }: Commit): CommitRows {
  const gather = <Row>(rowsOf: (change: InstanceChanges) => readonly Row[]): Row[] => changes.flatMap(rowsOf);
  const setAside = gather<QueueRow>(({ sagaId, secondKey, partition, added, moved }) => [
    ...added.map(({ message, standing }) => ({ sagaId, secondKey, partition, ...message, ...standing })),
    ...moved.map(({ message, ...to }) => ({ ...to, ...message, ...WAITING, dueAt: message.time })),
  ]);

  return {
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
  };
}
