import { recheckDelay, type WaitsFor, waitsFor } from '../../delivery/deadline-order.js';
import { type PageItem, setAside } from '../../delivery/deliver.js';
import type { Recipient } from '../../delivery/instance-run.js';
import type { InstanceChanges } from '../../delivery/model.js';
import type { Member } from '../../storage/port/consumers.js';
import type { ClaimedDeadline, DeadlineBatch, Postponement } from '../../storage/port/deadlines.js';
import { takeBarrier } from '../engine/barrier.js';
import { type Engine, requireRules } from '../engine/engine.js';
import { commit } from '../pages/commit.js';
import type { HandlerRunner } from '../pages/handler-runner.js';
import { load } from '../pages/load.js';

export interface Firing {
  readonly member: Member;
  readonly runner: HandlerRunner;
  readonly now: number;
  readonly signal: AbortSignal;
}

function postponement(
  { sagaId, message, barrier }: ClaimedDeadline,
  checkAt: number | null,
  reason: WaitsFor | null,
  running = false,
): Postponement {
  // A barrier counts only if it was taken after the instance's commands were done.
  return {
    sagaId,
    type: message.type,
    key: message.key,
    id: message.id,
    checkAt,
    waitsFor: reason,
    barrier: reason === 'commands' ? null : barrier,
    running,
  };
}

/** Splits claimed deadlines into those that may fire and those that must wait. */
async function judge(
  engine: Engine,
  { sagaType, deadlines }: DeadlineBatch,
  now: number,
): Promise<[ClaimedDeadline[], Postponement[]]> {
  const { settings } = requireRules(engine, sagaType);
  const needsBarrier = (deadline: ClaimedDeadline): boolean =>
    !deadline.barrier && waitsFor(settings, deadline) === 'barrier';
  const barrier = deadlines.some(needsBarrier) ? await takeBarrier(engine.storage) : null;

  const ready: ClaimedDeadline[] = [];
  const waiting: Postponement[] = [];
  const held = new Set<string>();
  for (const claimed of deadlines) {
    const facts = held.has(claimed.sagaId) ? { ...claimed, hasEarlier: true } : claimed;
    const deadline = needsBarrier(facts) ? { ...facts, barrier } : facts;
    const reason = waitsFor(settings, deadline);
    if (!reason) {
      ready.push(deadline);
      continue;
    }
    held.add(deadline.sagaId);
    const delay = recheckDelay(now - (deadline.waitingSince ?? now), engine.settings.deadlines.pollingInterval);
    waiting.push(postponement(deadline, now + delay, reason));
  }
  if (waiting.some((deadline) => deadline.waitsFor === 'barrier')) engine.wakeups.emit('consumers');
  return [ready, waiting];
}

/** An item for each deadline that is still set, and the deadlines whose instances did not fit in the page. */
async function plan(
  engine: Engine,
  sagaType: string,
  ready: readonly ClaimedDeadline[],
): Promise<[PageItem[], ClaimedDeadline[]]> {
  const instances = [...new Map(ready.map(({ sagaId, partition }) => [sagaId, partition]))];
  const loaded = await load(engine, {
    sagaType,
    recipients: instances.map(([sagaId]) => ({ sagaId, seq: null, maxQueued: 0 })),
    deadlines: ready.map(({ sagaId, message: { type, key, id } }) => ({ sagaId, type, key, id })),
  });
  const recipients = new Map(
    loaded.recipients.map((found, index): [string, Recipient] => {
      const [sagaId, partition] = instances[index] as [string, number];
      return [sagaId, { sagaId, partition, passedAt: null, ...found }];
    }),
  );
  const live = new Set(loaded.deadlines);
  const items = ready.flatMap(({ sagaId, message }) => {
    const recipient = recipients.get(sagaId);
    return recipient && live.has(message.id) ? { recipient, message } : [];
  });
  return [items, ready.filter(({ sagaId }) => !recipients.has(sagaId))];
}

/**
 * Fires what may fire, in one commit. A deadline that fails, or whose earlier claim came to nothing through a
 * conflict or a death, moves to its instance's queue, where the error rules apply.
 */
export async function fireDeadlines(
  engine: Engine,
  batch: DeadlineBatch,
  { member, runner, now, signal }: Firing,
): Promise<void> {
  const { sagaType, epoch } = batch;
  const rules = requireRules(engine, sagaType);
  const [ready, postponed] = await judge(engine, batch, now);
  const [items, unloaded] = await plan(engine, sagaType, ready);

  const doubted = new Set<string | null>(
    ready.filter(({ claims, sagaId }) => claims > 1 && !runner.holds(sagaId)).map(({ sagaId }) => sagaId),
  );
  const direct = items.filter(({ recipient }) => !doubted.has(recipient.sagaId));
  const { taken, changes } = await runner.deliver(rules, now, direct, { signal, maxBytes: engine.storage.pageBytes });

  const unfired = new Set([...direct.slice(taken), ...unloaded].map(({ message }) => message?.id));
  for (const [recipient, change] of changes) {
    if (change.failures.length > 0 || change.added.length === 0) continue;
    for (const { message } of change.added) unfired.add(message.id);
    changes.set(recipient, { ...change, added: [] } satisfies InstanceChanges);
  }
  const queued = items.filter(({ recipient }) => doubted.has(recipient.sagaId));
  const toQueue = setAside(rules, now, queued);
  for (const { recipient } of queued) if (!changes.has(recipient)) changes.set(recipient, toQueue(recipient));

  for (const deadline of ready.filter(({ message }) => unfired.has(message.id))) {
    const isRunning = runner.holds(deadline.sagaId);
    postponed.push(
      postponement(deadline, isRunning ? now + engine.settings.deadlines.pollingInterval : null, null, isRunning),
    );
  }
  if (postponed.length > 0) await engine.storage.postponeDeadlines(sagaType, postponed);

  const guards = { ...member, epoch, by: 'deadlines', partitions: [], noLongerDue: [] } as const;
  await commit(engine, guards, changes, { instead: () => undefined, refuse: () => {} });
  if (queued.length > 0) engine.wakeups.emit('consumers');
}
