import { describeError, hasCode } from '../definition/errors.js';
import { keyTaken } from '../delivery/address.js';
import type { Subject } from '../delivery/instance-run.js';
import type { InstanceChanges } from '../delivery/model.js';
import { toError } from '../delivery/route.js';
import { bySagaId } from '../storage/commit-rows.js';
import {
  ConflictError,
  conflictingIndex,
  fromContention,
  isTransient,
  KeyTakenError,
  StaleError,
} from '../storage/errors.js';
import type { Commit, Halt } from '../storage/port/consumers.js';
import { type Engine, requireRules } from './engine.js';
import { report } from './report.js';

export type Guards = Omit<Commit, 'changes' | 'halt' | 'withInstances'>;

/** The database or the app's store would not take what a message wrote. */
export class RefusedError extends Error {
  readonly sagaId: string;
  readonly messageId: string;

  constructor(sagaId: string, messageId: string, cause: unknown) {
    super(describeError(cause), { cause });
    this.stack = toError(cause).stack;
    this.sagaId = sagaId;
    this.messageId = messageId;
  }
}

export interface Recovery {
  /** What to commit in place of a subject's changes when those cannot be. */
  instead(subject: Subject): InstanceChanges | undefined;
  /** Makes the message's next run fail. */
  refuse(error: RefusedError): void;
}

export function hasChanges({ steps, added, updated, removed, moved }: InstanceChanges): boolean {
  return steps.length + added.length + updated.length + removed.length + moved.length > 0;
}

function findHalt(changes: readonly InstanceChanges[]): Halt | null {
  for (const { sagaId, failures } of changes) {
    const halting = failures.find(({ decision }) => decision === 'halt');
    if (!halting) continue;
    const { message, error, attempts } = halting;
    return { messageId: message.id, type: message.type, sagaId, error: describeError(error), attempts };
  }
  return null;
}

async function write(engine: Engine, guards: Guards, changes: readonly InstanceChanges[]): Promise<void> {
  const { storage, ownStore } = engine;
  const { sagaType } = guards;
  const commit: Commit = { ...guards, changes, halt: findHalt(changes), withInstances: !ownStore };
  if (!ownStore) return storage.commitPage(commit);

  // The lease's length: a worker frozen in here must not keep its successor out for longer.
  const { leaseTimeout } = requireRules(engine, sagaType).settings;
  await storage.transaction(async (tx) => {
    await tx.lockConsumer(sagaType, commit.halt !== null);
    for (const { sagaId, saved, before, steps } of changes.toSorted(bySagaId)) {
      if (!saved || sagaId === null) continue;
      try {
        await ownStore.save(
          tx.db,
          sagaType,
          sagaId,
          { ...saved, state: JSON.parse(saved.state) },
          before?.version ?? null,
        );
      } catch (thrown) {
        const error = fromContention(thrown);
        if (isTransient(error)) throw error;
        if (hasCode(error, 'optimistic-lock')) throw new ConflictError([sagaId]);
        throw new RefusedError(sagaId, steps.findLast(({ skipped }) => !skipped)?.message.id as string, error);
      }
    }
    await tx.commitPage(commit);
  }, leaseTimeout);
}

function toRefusal(error: unknown, changes: readonly InstanceChanges[]): unknown {
  if (error instanceof KeyTakenError) {
    const { sagaId, causeId, secondKey, owner } = error.claim;
    return new RefusedError(sagaId, causeId, keyTaken(secondKey, owner));
  }
  if (!hasCode(error, 'event-id-conflict')) return error;
  const published = changes.flatMap(({ sagaId, events }) => events.map(({ causeId }) => ({ sagaId, causeId })));
  const culprit = published[conflictingIndex(error)];
  return culprit ? new RefusedError(culprit.sagaId as string, culprit.causeId, error) : error;
}

/** Commits a page, leaving out each instance that stands in the way of the rest. Gives whether anything was written. */
export async function commit(
  engine: Engine,
  guards: Guards,
  delivered: ReadonlyMap<Subject, InstanceChanges>,
  recovery: Recovery,
): Promise<boolean> {
  const remaining = new Map(delivered);
  const replaced = new Set<Subject>();
  for (;;) {
    const changes = [...remaining.values()].filter(hasChanges);
    if (changes.length + guards.partitions.length + guards.quieted.length === 0) return false;
    try {
      await write(engine, guards, changes);
      report(engine, guards.sagaType, changes);
      return true;
    } catch (thrown) {
      const error = toRefusal(thrown, changes);
      if (error instanceof RefusedError) recovery.refuse(error);
      else if (!(error instanceof ConflictError)) throw error;
      const sagaIds = new Set<string | null>(error instanceof RefusedError ? [error.sagaId] : error.sagaIds);
      const culprits = [...remaining.keys()].filter((subject) => sagaIds.has(subject.sagaId) && !replaced.has(subject));
      if (culprits.length === 0) throw new StaleError(error.message);
      for (const subject of culprits) {
        const instead = recovery.instead(subject);
        replaced.add(subject);
        if (instead) remaining.set(subject, instead);
        else remaining.delete(subject);
      }
    }
  }
}
