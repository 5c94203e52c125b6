import fs from 'node:fs';
import { expect, it, onTestFinished, vi } from 'vitest';
import { untilAvailable } from '../../lib/aws/startup/until-available.js';
import { SagalineError } from '../../lib/definition/errors.js';

const down = (text = 'down') => new SagalineError('database-unavailable', text);
const { signal } = new AbortController();

/** The errors that are logged from now on. */
function logged() {
  const errors = [];
  vi.stubEnv('SAGALINE_LOG_LEVEL', 'warn');
  const write = vi.spyOn(fs, 'writeSync').mockImplementation((_, line) => {
    errors.push(JSON.parse(line).error);
    return Buffer.byteLength(line);
  });
  onTestFinished(() => {
    write.mockRestore();
    vi.unstubAllEnvs();
  });
  return errors;
}

it('waits twice as long after each failure, and logs each error', async () => {
  const errors = logged();
  const failures = [down('resuming'), new RangeError('throttled')];
  const times = [];
  async function startUp() {
    times.push(performance.now());
    if (failures.length > 0) throw failures.shift();
    return 'up';
  }

  expect(await untilAvailable(startUp, 60_000, signal, (error) => error instanceof RangeError)).toBe('up');

  expect(errors).toEqual([expect.stringContaining('resuming'), expect.stringContaining('throttled')]);
  expect(times[1] - times[0]).toBeGreaterThan(400);
  expect(times[2] - times[1]).toBeGreaterThan(900);
});

it.each([
  ['an error that will not pass', new RangeError('wrong'), 60_000],
  ['an outage, when there is no time to wait', down(), 0],
])('gives up at once on %s', async (_, error, time) => {
  const startUp = vi.fn().mockRejectedValue(error);

  await expect(untilAvailable(startUp, time, signal)).rejects.toBe(error);

  expect(startUp).toHaveBeenCalledOnce();
});

it('ends its wait with the last error when the function must wind up', async () => {
  const [error, windUp] = [down(), new AbortController()];
  const startUp = vi.fn(async () => {
    setImmediate(() => windUp.abort());
    throw error;
  });

  await expect(untilAvailable(startUp, 60_000, windUp.signal)).rejects.toBe(error);

  expect(startUp).toHaveBeenCalledOnce();
});
