import type { Topic } from '../definition/message.js';
import type { AnyHandler } from '../definition/saga.js';
import type { SkipReason } from './model.js';
import type { EventRoute } from './route.js';
import type { SagaRules } from './rules.js';

export type Phase = 'missing' | 'active' | 'ended';

export type Outcome =
  /** With `opens`, it begins a fresh instance. */
  | { readonly kind: 'run'; readonly handler: AnyHandler; readonly opens: boolean }
  | { readonly kind: 'skip'; readonly reason: SkipReason };

export interface Fate {
  readonly outcome: Outcome;
  /** The outcome stands only if no start has come by a barrier taken this long after the event was first held. */
  readonly holdFor?: number;
}

const run = (handler: AnyHandler, opens = false): Outcome => ({ kind: 'run', handler, opens });
const skip = (reason: SkipReason): Outcome => ({ kind: 'skip', reason });

/** What becomes of an event, given the phase of its instance. */
export function fateOf(
  rules: SagaRules,
  { active, afterEnd, secondKey }: EventRoute,
  topic: Topic,
  phase: Phase,
): Fate {
  const isOther = (other: Topic): boolean => other !== topic;
  if (phase === 'active') return { outcome: active ? run(active.handler) : skip('not-ended') };

  if (phase === 'ended') {
    if (active?.restart) return { outcome: run(active.handler, true) };
    const outcome = afterEnd ? run(afterEnd.handler) : skip('ended');
    // It may belong to a restart that the other topic has yet to deliver.
    return rules.restartTopics.some(isOther) ? { outcome, holdFor: 0 } : { outcome };
  }

  if (active?.kind === 'start') return { outcome: run(active.handler, true) };
  const { startTimeout } = rules.settings;
  const holds = active?.ifMissing ? active.ifMissing === 'hold' : Boolean(secondKey) || rules.startTopics.some(isOther);
  return holds && startTimeout > 0
    ? { outcome: skip('start-timeout'), holdFor: startTimeout }
    : { outcome: skip('no-instance') };
}
