import { describeError, hasCode } from '../definition/errors.js';
import { StaleError } from '../storage/errors.js';
import type { Engine, Wakeup } from './engine.js';
import { errorFields } from './log.js';
import { startTimer } from './timeout.js';

const STALE_DELAY = 10;
const FIRST_ERROR_DELAY = 100;
const MAX_ERROR_DELAY = 2000;

/** Work done in bounded steps, so that a process and a Lambda can drive it alike. */
export interface Loop {
  readonly name: string;
  readonly wakesOn?: Wakeup;
  /** Gives how long to wait before the next step: 0 while there is a backlog. */
  step(signal: AbortSignal): Promise<number>;
  /** Releases its leases and leaves nothing running. */
  stop(): Promise<void>;
}

/**
 * Steps a loop until `signal` aborts or its generation is superseded. An outage is always waited out.
 * Any other error is logged and tried again, unless `isStrict`.
 */
export async function runLoop(
  { log, wakeups }: Engine,
  loop: Loop,
  signal: AbortSignal,
  isStrict: boolean,
): Promise<void> {
  let isWoken = false;
  let endSleep: (() => void) | undefined;
  const wake = (): void => {
    isWoken = true;
    endSleep?.();
  };
  let fault: string | undefined;
  let errorDelay = FIRST_ERROR_DELAY;

  async function step(): Promise<number> {
    try {
      const delay = await loop.step(signal);
      if (fault !== undefined) log.info({ loop: loop.name }, 'Work has resumed');
      fault = undefined;
      errorDelay = FIRST_ERROR_DELAY;
      return delay;
    } catch (error) {
      if (error instanceof StaleError) return STALE_DELAY;
      const isOutage = hasCode(error, 'database-unavailable');
      if (hasCode(error, 'superseded') || (isStrict && !isOutage)) throw error;
      if (isOutage && fault === undefined)
        log.warn({ loop: loop.name, error: describeError(error) }, 'Waiting for the database');
      else if (!isOutage && fault !== describeError(error))
        log.error({ loop: loop.name, ...errorFields(error) }, 'A step failed and will be tried again');
      fault = describeError(error);
      errorDelay = Math.min(errorDelay * 2, MAX_ERROR_DELAY);
      isWoken = false;
      return errorDelay;
    }
  }

  if (loop.wakesOn) wakeups.on(loop.wakesOn, wake);
  signal.addEventListener('abort', wake);
  try {
    while (!signal.aborted) {
      isWoken = false;
      const delay = await step();
      if (delay === 0 || isWoken || signal.aborted) continue;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        endSleep = resolve;
        timer = startTimer(delay, resolve);
      });
      clearTimeout(timer);
    }
  } finally {
    if (loop.wakesOn) wakeups.off(loop.wakesOn, wake);
    signal.removeEventListener('abort', wake);
    await loop
      .stop()
      .catch((error: unknown) =>
        log.warn({ loop: loop.name, error: describeError(error) }, 'Leases could not be released, and will expire'),
      );
  }
}
