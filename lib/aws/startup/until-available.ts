import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, hasCode } from '../../definition/errors.js';
import { backoff } from '../../delivery/failure.js';
import { createLog } from '../../runtime/engine/log.js';

/** A longer wait would keep an event from a database that has resumed meanwhile. */
const DELAYS = { initialDelay: 500, maxDelay: 4000 };

/** Repeats a startup for up to `time` ms, while the database is unavailable or its error is another that `mayPass`. */
export async function untilAvailable<T>(
  startUp: () => Promise<T>,
  time: number,
  signal: AbortSignal,
  mayPass?: (error: unknown) => boolean,
): Promise<T> {
  const giveUpAt = performance.now() + time;
  for (let tries = 1; ; tries++) {
    try {
      return await startUp();
    } catch (error) {
      const isOutage = hasCode(error, 'database-unavailable') || mayPass?.(error);
      if (!isOutage || signal.aborted || performance.now() > giveUpAt) throw error;
      createLog().warn({ error: describeError(error) }, 'The startup cannot go on yet, and will be tried again');
      await sleep(backoff(DELAYS, tries), undefined, { signal }).catch(() => Promise.reject(error));
    }
  }
}
