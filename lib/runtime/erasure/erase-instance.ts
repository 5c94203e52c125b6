import { SagalineError } from '../../definition/errors.js';
import type { FoundInstance } from '../../definition/saga-store.js';
import type { SagaRules } from '../../delivery/rules.js';
import { markOf } from '../../delivery/touched.js';
import { StaleError } from '../../storage/errors.js';
import { ERASURE_LOCK } from '../../storage/port/erasure.js';
import type { Operations, StorageTransaction } from '../../storage/port/storage.js';
import { type Engine, storeOf } from '../engine/engine.js';
import { retryStale } from '../engine/transact.js';
import { findInstance } from '../pages/load.js';
import { eraseEvents, instancesOf, type Refusal, type Requester, refusalOf } from './erase-events.js';
import { findPublishers, readNewestSteps } from './find-events.js';
import { findUnread, type Unread } from './find-unread.js';
import { inBatches } from './in-batches.js';
import type { Erased } from './receipt.js';

interface Target {
  readonly sagaType: string;
  readonly sagaId: string;
}

interface Terms {
  /** Found after the instance was seen to be finished, at the version that it still has. */
  readonly unread: Unread;
  /** The instance as it was seen then, unless the caller has checked its version. Null when there was none. */
  readonly seen?: FoundInstance | null;
  /** Refuse an instance that needs more than one batch. */
  readonly isWhole?: boolean;
}

const refusalFor = ({ sagaId }: Target): Refusal => refusalOf(`The instance ${JSON.stringify(sagaId)}`);

/** In the order that a failed command moves. */
async function requireFinished(db: Operations, target: Target, found: FoundInstance | null): Promise<void> {
  const { sagaType, sagaId } = target;
  const refusal = refusalFor(target);
  if (found && !found.ended) throw refusal('It is active. Let it end, or terminate it.');
  const [command] = (await db.listCommands({ sagaType, sagaId, limit: 1 })).rows;
  if (command)
    throw refusal(`It has commands outstanding, such as ${JSON.stringify(command.id)}. Let them run, or skip them.`);
  const [message] = (await db.listUndelivered(sagaType, { sagaId, limit: 1 })).rows;
  if (message) {
    throw refusal(
      `It has undelivered messages, such as ${JSON.stringify(message.messageId)}. Let them be delivered, or skip them.`,
    );
  }
}

/**
 * One batch, after `beginAction`. A refusal has written nothing. The instance itself goes with its oldest steps,
 * so an erasure that was cut short can be repeated.
 */
export async function eraseBatch(
  engine: Engine,
  tx: StorageTransaction,
  target: Target,
  { unread, seen, isWhole }: Terms,
): Promise<Erased> {
  const { sagaType, sagaId } = target;
  const refusal = refusalFor(target);
  const store = storeOf(engine);
  await tx.lockConsumer(ERASURE_LOCK, true);
  const found = await store.find(tx.db, sagaType, sagaId);
  if (seen !== undefined && found?.version !== seen?.version) throw new StaleError('The instance has taken a step.');
  await requireFinished(tx, target, found);
  if (unread.has(sagaId))
    throw refusal(`The event ${JSON.stringify(unread.get(sagaId))} is for it, and is unread. Let the saga catch up.`);

  const { count, from, more, given, published } = await readNewestSteps(tx, sagaType, sagaId);
  if (!found && count === 0) {
    const text = `Saga "${sagaType}" has no instance ${JSON.stringify(sagaId)}: it never started, or is removed already.`;
    throw new SagalineError('not-found', text);
  }
  if (more && isWhole) throw refusal('Its history is too long for a selection. Erase it by its id.');
  const captured = given.filter(({ topic }) => topic === 'capture');
  const streamed = given.filter(({ topic }) => topic === 'event-store');
  const events = [...new Map([...captured, ...published].map((event) => [event.seq, event])).values()];
  const unerased = events.filter(({ isErased }) => !isErased);
  const kept = [...streamed, ...events.filter(({ isErased }) => isErased)];
  const related = [
    ...(await eraseEvents(tx, unerased, refusal)),
    ...(await findPublishers(tx, captured)),
    ...(kept.length > 0 ? await tx.findEventSteps(kept) : []),
  ];

  if (from !== undefined) await tx.eraseSteps(sagaType, sagaId, from);
  const instances = found && !more ? 1 : 0;
  if (instances > 0) await store.delete(tx.db, sagaType, sagaId);
  const keys = more ? 0 : await tx.eraseRemains(sagaType, sagaId, instances);
  return {
    erased: { instances, steps: count, keys, events: unerased.length },
    streams: streamed.flatMap(({ stream, isErased }) => (isErased ? [] : [stream as string])),
    instances: instancesOf(related).filter((other) => other.sagaType !== sagaType || other.sagaId !== sagaId),
    truncated: false,
    next: more ? (from as number) : null,
  };
}

/** Removes an ended instance and its captured events, or the steps of an id that has none. */
export function eraseInstance(
  engine: Engine,
  rules: SagaRules,
  sagaId: string,
  { actor, reason }: Requester,
  isLate?: () => boolean,
): Promise<Erased> {
  const { storage } = engine;
  const sagaType = rules.type;
  const target = { sagaType, sagaId };

  // While the version stays, the instance has sent nothing more. So all that its commands and steps published
  // was stored before the search for unread events, which numbers it too.
  async function batch(): Promise<Erased> {
    const found = await findInstance(engine, sagaType, sagaId);
    await requireFinished(storage, target, found);
    const unread = await findUnread(storage, rules);
    return storage.transaction(async (tx) => {
      await tx.beginAction(sagaType);
      const done = await eraseBatch(engine, tx, target, { unread, seen: found });
      await tx.recordTouched(sagaType, [markOf({ sagaId })]);
      const detail = JSON.stringify({ sagaId, reason, erased: done.erased });
      await tx.recordAction({ actor, action: 'erase', sagaType, detail });
      return done;
    });
  }
  return inBatches(() => retryStale(batch), isLate);
}
