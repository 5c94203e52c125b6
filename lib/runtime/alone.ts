import pLimit from 'p-limit';

/** Runs recorded attempts one at a time across the process, so that a death is blamed on one message only. */
export const alone: <T>(attempt: () => Promise<T>) => Promise<T> = pLimit(1);

export function diedError(): Error {
  return new Error('The process died, or lost its lease, while this handler ran.');
}
