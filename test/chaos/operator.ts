import { mended } from './provider.js';
import type { Random } from './random.js';
import { REFUSED, SAGA_TYPES, type SagaType } from './record.js';
import { lookAndConfirm, toEnd } from './selections.js';
import type { Stage } from './stage.js';
import { TRIP_COMMANDS } from './trips.js';

/** Errors that no retry can mend. */
const HOPELESS = new RegExp(`Planned: (poison|refused)|The data of |${REFUSED}`);
/** A command that is dead-lettered so often has a fault that nobody planned. */
const MAX_RETRIES = 10;

export async function skip(stage: Stage, type: SagaType, messageId: string): Promise<void> {
  stage.acknowledged.skipped.add(messageId);
  await stage.call('skip', { type, messageId, reason: 'chaos' });
}

export async function redeliver(stage: Stage, type: SagaType, messageId: string): Promise<void> {
  const { redelivered } = stage.acknowledged;
  const before = redelivered.get(messageId) ?? 0;
  redelivered.set(messageId, before);
  if (await stage.call('redeliver', { type, messageId })) redelivered.set(messageId, before + 1);
}

/** Deals with dead letters a failure at a time. Each of a leg needs a decision of its own, and is left. */
async function attendToFailures(stage: Stage): Promise<void> {
  for (const { id, kind, sagaType, type, error, deadLettered } of (await stage.call('failures', {})).items) {
    if (deadLettered === 0 || TRIP_COMMANDS.some((command) => command.type === type)) continue;
    stage.count('conditions', `dead-lettered ${kind}s`);
    const [retry, skip, scope] =
      kind === 'message' ? ['retry', 'skip', { type: sagaType }] : ['retryCommands', 'skipCommand', { sagaType }];
    const filter = { ...scope, failure: id, status: 'dead-lettered' };
    await (HOPELESS.test(error) ? lookAndConfirm(stage, skip, filter) : toEnd(stage, retry, filter));
  }
}

/** Deals with what only an operator can move, and with nothing else, so that it hides no work that is stuck. */
export async function attend(stage: Stage, random: Random, stopped: readonly string[]): Promise<void> {
  // The app without trips is for the first release too, which has no selections.
  if (stage.options.trips > 0 && random.chance(0.5)) await attendToFailures(stage);
  for (const type of SAGA_TYPES) {
    const halt = stopped.includes(type) ? (await stage.call('consumer', { type })).halt : null;
    const { items } = await stage.call('undelivered', { type, status: 'dead-lettered' });
    for (const { messageId, sagaId, error } of halt ? [halt, ...items] : items) {
      stage.count('conditions', halt?.messageId === messageId ? 'halts' : 'dead-lettered messages');
      if (HOPELESS.test(error)) await skip(stage, type, messageId);
      else await stage.call('retry', { type, sagaId: sagaId ?? undefined });
    }
  }
  for (const { commandId, sagaType, sagaId, error } of (await stage.call('commands', { status: 'dead-lettered' }))
    .items) {
    stage.count('conditions', 'dead-lettered commands');
    const isBroken = error.includes('Planned: broken');
    const retries = stage.acknowledged.retried.get(commandId) ?? 0;
    const isEndless = retries >= MAX_RETRIES;
    if (isEndless) stage.violate('error', `${commandId} still fails after ${retries} retries: ${error}`);
    if (HOPELESS.test(error) || isEndless || (isBroken && random.chance(0.3))) {
      stage.acknowledged.skipped.add(commandId);
      await stage.call('skipCommand', { commandId, sagaType, sagaId, reason: 'chaos' });
    } else {
      if (isBroken) stage.provider.set(mended(commandId));
      stage.acknowledged.retried.set(commandId, retries + 1);
      await stage.call('retryCommands', { commandId, sagaType, sagaId });
    }
  }
}
