import { setMaxListeners } from 'node:events';
import { describeError, hasCode } from '../../definition/errors.js';
import { OvertakenError, StaleError } from '../../storage/errors.js';
import type { Engine, Wakeup } from '../engine/engine.js';
import { errorFields } from '../engine/log.js';
import { startTimer } from '../engine/timeout.js';
import { recordError } from './record-progress.js';

const FIRST_STALE_DELAY = 10;
/** A hand-over or an operator's action refuses a page or two. This many in a row is a fault, unless actions explain them. */
const MANY_REFUSALS = 6;
/** A page's refusal may be met a step or two later, so one good step does not show that commits work. */
const GOOD_STEPS = 3;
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
 * A step that is refused as stale is tried again, and so is any other error unless `isStrict`, each time after a
 * longer wait. Errors are logged and put on record for health.
 */
export async function runLoop(engine: Engine, loop: Loop, signal: AbortSignal, isStrict: boolean): Promise<void> {
  const { log, wakeups } = engine;
  let isWoken = false;
  /** New work is no reason to try a refused page sooner. */
  let isBackingOff = false;
  let endSleep: (() => void) | undefined;
  const wake = (): void => {
    if (isBackingOff && !signal.aborted) return;
    isWoken = true;
    endSleep?.();
  };
  let fault: string | undefined;
  let errorDelay = FIRST_ERROR_DELAY;
  let refusals = 0;
  /** Those of them that no action explains. */
  let unexplained = 0;
  let goodSteps = 0;
  let isRecording = false;

  function noteFault(error: unknown): void {
    fault = describeError(error);
    isWoken = false;
    if (isRecording) return;
    isRecording = true;
    // Not awaited: in an outage it would hold up the next try.
    recordError(engine, loop.name, error).then(() => {
      isRecording = false;
    });
  }

  function refused(error: StaleError): number {
    const isExplained = error instanceof OvertakenError;
    if (!isExplained) unexplained++;
    if (++refusals >= MANY_REFUSALS) {
      const isNew = fault !== describeError(error);
      if (!isExplained && (unexplained === MANY_REFUSALS || (unexplained > MANY_REFUSALS && isNew)))
        log.error({ loop: loop.name, ...errorFields(error) }, 'A commit keeps being refused and will be tried again');
      else if (isNew)
        log.warn({ loop: loop.name, error: describeError(error) }, "Operators' actions keep holding up a commit");
      noteFault(error);
      isBackingOff = true;
    }
    return Math.min(FIRST_STALE_DELAY * 2 ** (refusals - 1), MAX_ERROR_DELAY);
  }

  async function step(): Promise<number> {
    isBackingOff = false;
    try {
      const delay = await loop.step(signal);
      if (refusals > 0 && delay === 0 && ++goodSteps < GOOD_STEPS) return 0;
      refusals = 0;
      unexplained = 0;
      if (fault !== undefined) log.info({ loop: loop.name }, 'Work has resumed');
      fault = undefined;
      errorDelay = FIRST_ERROR_DELAY;
      return delay;
    } catch (error) {
      goodSteps = 0;
      if (error instanceof StaleError) return refused(error);
      const isOutage = hasCode(error, 'database-unavailable');
      if (hasCode(error, 'superseded') || (isStrict && !isOutage)) throw error;
      if (isOutage && fault === undefined)
        log.warn({ loop: loop.name, error: describeError(error) }, 'Waiting for the database');
      else if (!isOutage && fault !== describeError(error))
        log.error({ loop: loop.name, ...errorFields(error) }, 'A step failed and will be tried again');
      noteFault(error);
      errorDelay = Math.min(errorDelay * 2, MAX_ERROR_DELAY);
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

/** Runs loops side by side. When one ends, all do; the first error is thrown once they have. */
export async function runLoops(
  engine: Engine,
  loops: readonly Loop[],
  signal: AbortSignal,
  isStrict: boolean,
): Promise<void> {
  const ending = new AbortController();
  const end = (): void => ending.abort();
  setMaxListeners(0, ending.signal);
  if (signal.aborted) end();
  signal.addEventListener('abort', end);
  const results = await Promise.allSettled(
    loops.map((loop) => runLoop(engine, loop, ending.signal, isStrict).finally(end)),
  );
  signal.removeEventListener('abort', end);
  const failed = results.find((result) => result.status === 'rejected');
  if (failed) throw failed.reason;
}
