import { hasCode } from '../../definition/errors.js';
import { toStoredError } from '../../definition/thrown-at.js';
import { keyTaken } from '../../delivery/address.js';
import type { Recipient } from '../../delivery/instance-run.js';
import { Journal } from '../../delivery/journal.js';
import type { InstanceChanges } from '../../delivery/model.js';
import { marksOf } from '../../delivery/touched.js';
import { bySagaId } from '../../storage/commit-rows.js';
import {
  ConflictError,
  fromContention,
  isRefusedRow,
  isTransient,
  KeyTakenError,
  OvertakenError,
  StaleError,
} from '../../storage/errors.js';
import type { Commit, Halt } from '../../storage/port/consumers.js';
import type { Touched } from '../../storage/port/selections.js';
import type { StorageTransaction } from '../../storage/port/storage.js';
import { type Engine, requireRules } from '../engine/engine.js';
import { compactHistory } from '../history/compact-history.js';

export type Guards = Omit<Commit, 'changes' | 'halt' | 'withInstances'>;

/** The database or the app's store would not take what an instance's steps wrote. */
export class RefusedError extends Error {
  readonly sagaId: string | null;
  /** The messages that were applied, of which one is to blame. */
  readonly messageIds: readonly string[];

  constructor(sagaId: string | null, messageIds: readonly string[], cause: unknown) {
    super('What a step wrote was refused.', { cause });
    this.sagaId = sagaId;
    this.messageIds = messageIds;
  }

  static of({ sagaId, steps }: InstanceChanges, cause: unknown): RefusedError {
    return new RefusedError(
      sagaId,
      steps.flatMap(({ skipped, message }) => (skipped ? [] : message.id)),
      cause,
    );
  }
}

function findHalt(changes: readonly InstanceChanges[]): Halt | null {
  for (const { sagaId, failures } of changes) {
    const halting = failures.find(({ decision }) => decision === 'halt');
    if (!halting) continue;
    const { message, error, attempts } = halting;
    return { messageId: message.id, type: message.type, sagaId, error: toStoredError(error), attempts };
  }
  return null;
}

function toCommit({ ownStore }: Engine, guards: Guards, changes: readonly InstanceChanges[]): Commit {
  return { ...guards, changes, halt: findHalt(changes), withInstances: !ownStore };
}

async function writeIn(tx: StorageTransaction, { ownStore }: Engine, commit: Commit): Promise<void> {
  const { sagaType } = commit;
  if (ownStore) {
    await tx.lockConsumer(sagaType, commit.halt !== null);
    for (const change of commit.changes.toSorted(bySagaId)) {
      const { sagaId, saved, before } = change;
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
        throw hasCode(error, 'optimistic-lock') ? new ConflictError([sagaId]) : RefusedError.of(change, error);
      }
    }
  }
  await tx.commitPage(commit);
}

function rethrowTakenKey(error: unknown): never {
  if (!(error instanceof KeyTakenError)) throw error;
  const { sagaId, causeId, secondKey, owner } = error.claim;
  throw new RefusedError(sagaId, [causeId], keyTaken(secondKey, owner));
}

/** A transaction lasts for a lease at most: a worker frozen in one must not keep its successor out for longer. */
function timeoutOf(engine: Engine, { sagaType }: Guards): number {
  return requireRules(engine, sagaType).settings.leaseTimeout;
}

/** Whether all the actions since `epoch` are known to have left the page's recipients alone. */
function passedBy(touched: Touched, epoch: number, held: ReadonlySet<number>): boolean {
  return touched.marks.length === touched.epoch - epoch && !touched.marks.flat().some((mark) => held.has(mark));
}

/** Stores all of the changes, or none. `page` is all that was delivered, whether or not it changed anything. */
export async function writePage(
  engine: Engine,
  guards: Guards,
  changes: readonly InstanceChanges[],
  page: ReadonlyMap<Recipient, InstanceChanges>,
): Promise<void> {
  const { storage, ownStore } = engine;
  const { sagaType, epoch } = guards;
  const commit = toCommit(engine, guards, await compactHistory(engine, sagaType, changes));
  const timeout = timeoutOf(engine, guards);
  const written = ownStore
    ? storage.transaction((tx) => writeIn(tx, engine, commit), timeout)
    : storage.commitPage(commit);
  // Under the lock, or an action in many batches could get in before every try.
  const writePastActions = async (tx: StorageTransaction, stale: StaleError): Promise<void> => {
    await tx.lockConsumer(sagaType, commit.halt !== null);
    const touched = await tx.readTouched(sagaType, epoch);
    if (!touched || touched.epoch === epoch) throw stale;
    if (!passedBy(touched, epoch, marksOf(page))) throw new OvertakenError(stale.message, { cause: stale });
    await writeIn(tx, engine, { ...commit, epoch: touched.epoch });
  };
  await written
    .catch((error: unknown) => {
      if (!(error instanceof StaleError)) throw error;
      return storage.transaction((tx) => writePastActions(tx, error), timeout);
    })
    .catch(rethrowTakenKey);
}

/** Writes the changes and rolls back. Gives the error if the database refused a row; a real commit will meet any other again. */
async function tryWrite(engine: Engine, guards: Guards, changes: readonly InstanceChanges[]): Promise<unknown> {
  const tx = await engine.storage.begin(timeoutOf(engine, guards));
  const failure = await writeIn(tx, engine, toCommit(engine, { ...guards, partitions: [], noLongerDue: [] }, changes))
    .catch((thrown: unknown) => thrown)
    .finally(() => tx.rollback());
  if (isTransient(failure)) throw failure;
  return isRefusedRow(failure) ? failure : undefined;
}

/**
 * Whether the database refuses what no handler wrote: the page's other changes, or even a step that holds nothing of a
 * user's. No message can be failed for that.
 */
export async function refusesTheRest(
  engine: Engine,
  guards: Guards,
  changes: readonly InstanceChanges[],
): Promise<boolean> {
  const journal = new Journal(null);
  const name = 'sagaline-probe';
  journal.skip(
    { id: name, type: name, topic: 'capture', position: 0, time: 0, data: '{}', metadata: '{}' },
    'filtered',
  );
  const nothing = { sagaId: name, partition: 0, added: [], updated: [], removed: [], moved: [], failures: [] };
  return (
    (await tryWrite(engine, guards, [...changes.filter(({ saved }) => !saved), journal.changes(nothing)])) !== undefined
  );
}

/**
 * The instances whose rows the database refuses, given that it refused `changes` with `error`. It tries each half,
 * and so misses what is refused only at the commit, or only beside another instance's rows.
 */
export async function findRefused(
  engine: Engine,
  guards: Guards,
  changes: readonly InstanceChanges[],
  error: unknown,
): Promise<RefusedError[]> {
  if (changes.length < 2) return changes.map((only) => RefusedError.of(only, error));
  const middle = changes.length >> 1;
  const refused: RefusedError[] = [];
  for (const half of [changes.slice(0, middle), changes.slice(middle)]) {
    const failure = await tryWrite(engine, guards, half);
    if (failure) refused.push(...(await findRefused(engine, guards, half, failure)));
  }
  return refused;
}
