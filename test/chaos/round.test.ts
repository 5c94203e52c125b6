import { expect, test } from 'vitest';
import { describePostgres } from '../support/database.js';
import { DEFAULTS, playRound } from './round.js';

/** These stop work for seconds each, so they have a round with little load. */
const SLOW = [
  'link silent in a large reply',
  'database refuses a row',
  'instances locked',
  'command kills its worker',
  'message claims a key late',
];
const faultNames = DEFAULTS.faultNames.filter((name) => !SLOW.includes(name));

// Each round crashes a server of its own. `npm run chaos -- --seed N` plays the first again.
describePostgres('a short chaos round', { timeout: 600_000 }, () => {
  test('keeps every promise through each kind of fault (seed 1)', async () => {
    const { violations, counts } = await playRound({ ...DEFAULTS, faultNames, seed: 1 });

    expect(violations).toEqual([]);
    expect(Object.keys(counts.faults).sort()).toEqual(faultNames.toSorted());
    expect(Object.keys(counts.checked)).toEqual(
      expect.arrayContaining([
        'events applied',
        'commands booked',
        'commands routed',
        'commands that wrote and replied',
        'commands that only replied',
        'deadlines fired',
        'instances restarted',
        'instances removed',
        'legs undone',
        'legs withdrawn',
        'occurrences published',
      ]),
    );
  });

  test('keeps every promise while calls fail, lose their replies and arrive late at random (seed 2)', async () => {
    const options = { seed: 2, faultNames: [], faults: 0, callFaults: 4, events: 1500, rate: 200, lively: 1 };

    const { violations, counts } = await playRound({ ...DEFAULTS, ...options });

    expect(violations).toEqual([]);
    expect(Object.keys(counts.callFaults).length).toBeGreaterThan(1);
  });

  test('keeps every promise through a silent link, a refused row, a lock, a deadly command and a late claim (seed 1)', async () => {
    const options = { seed: 1, faultNames: SLOW, faults: SLOW.length, callFaults: 0, events: 0, rate: 20, lively: 0 };

    const { violations, counts } = await playRound({ ...DEFAULTS, ...options });

    expect(violations).toEqual([]);
    expect(Object.keys({ ...counts.checked, ...counts.conditions })).toEqual(
      expect.arrayContaining(['rows refused', 'stalls that health reported', 'deaths by a command', 'deadlines fired']),
    );
  });
});
