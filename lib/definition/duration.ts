import parse from 'parse-duration';
import { SagalineError } from './errors.js';

/**
 * `250ms`, `5m`, `1h30m`, `PT5M` or `0`.
 *
 * @example
 * const grace: Duration = '1h30m';
 */
export type Duration = string | 0;

// The parser ignores what it does not know, so only these forms reach it. Months and years have no fixed length.
export const DURATION_PATTERN =
  /^(0|(\d+(\.\d+)?(ms|s|m|h|d|w) ?)+|P(?=.)(\d+W)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)$/;

const MAX_MS = 100 * 365 * 24 * 3600 * 1000;

// A handler tends to name the same duration for every message.
let last: { readonly duration: unknown; readonly ms: number } | undefined;

export function toMilliseconds(duration: unknown): number {
  if (!last || last.duration !== duration) last = { duration, ms: read(duration) };
  return last.ms;
}

function read(duration: unknown): number {
  const text = String(duration);
  const ms = DURATION_PATTERN.test(text) ? parse(text.replace('T', ' ')) : null;
  if (ms === null) {
    throw new SagalineError(
      'invalid-input',
      `${JSON.stringify(text.slice(0, 40))} is not a duration. Write a number with its unit, such as 250ms, 30s, 5m, 1h30m, 7d or PT5M.`,
    );
  }
  if (ms > MAX_MS)
    throw new SagalineError('limit-exceeded', `The duration ${text.slice(0, 40)} is over the limit of 100 years.`);
  return Math.round(ms);
}
