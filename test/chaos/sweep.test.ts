import { expect, test } from 'vitest';
import { describePostgres } from '../support/database.js';
import type { Step } from './stories.js';
import { type Hands, type Sweep, sweep } from './sweep.js';

/** Two events are held, for a start and for a key. Then come a retry, commands, a reply, a compensation and a deadline. */
const STEPS: Step[] = [
  ['captured', 'send-refused'],
  ['keyed', 'publish'],
  ['opened', 'flaky'],
  ['stored', 'ask'],
];
const HELD = 2;

async function play({ events, publish, step, stepUntil, isAtRest }: Hands): Promise<void> {
  await publish(events.slice(0, HELD));
  while ((await step('consumer')) === 0);
  await publish(events.slice(HELD));
  await stepUntil(['consumer', 'outbox', 'deadlines'], isAtRest);
}

describePostgres('a fault in each call of a short run, in turn', () => {
  const cases = [...['refused', 'unanswered', 'late'].map((kind) => [kind, 'built-in']), ['late', 'own']];

  test.each(cases)('%s, with the %s store', { timeout: 600_000 }, async (kind: Sweep['kind'], stores) => {
    const runs = await sweep({ kind, steps: STEPS, play, hasOwnStore: stores === 'own' });

    const counts = {
      'events applied': 6,
      'events published by handlers': 2,
      'commands booked': 2,
      'commands compensated': 1,
      'deadlines fired': 1,
    };
    expect(runs).toEqual(runs.map(() => counts));
    expect(runs.length).toBeGreaterThan(40);
  });
});
