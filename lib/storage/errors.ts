import { hasCode, OptimisticLockError, SagalineError } from '../definition/errors.js';

/** What a write was decided on no longer holds. Nothing was stored; read again. */
export class StaleError extends Error {
  override name = 'StaleError';
}

/** These instances, or their deadlines, were changed by someone else. Nothing was stored. */
export class ConflictError extends Error {
  override name = 'ConflictError';
  readonly sagaIds: readonly string[];

  constructor(sagaIds: readonly string[]) {
    super('An instance was saved by someone else.');
    this.sagaIds = sagaIds;
  }
}

/** A message claimed a second key that another instance has. Nothing was stored. */
export class KeyTakenError extends Error {
  override name = 'KeyTakenError';
  readonly claim: {
    readonly sagaId: string;
    readonly causeId: string;
    readonly secondKey: string;
    readonly owner: string;
  };

  constructor(claim: KeyTakenError['claim']) {
    super('A second key is taken.');
    this.claim = claim;
  }
}

export function streamConflict(
  stream: string | undefined,
  version: number | null,
  expected: number | undefined,
): Error {
  return new OptimisticLockError(
    `The stream ${JSON.stringify(stream)} is at version ${version}, not ${expected}. Read it again, then retry.`,
  );
}

// PostgreSQL's codes, then MySQL's and MariaDB's numbers.
const LOST_RACE: unknown[] = ['40P01', '40001', 1213];
const OUT_OF_TIME: unknown[] = ['57014', 1205, 1969, 3024];

/** A statement that lost a deadlock, or ran out of time, as an error that costs no attempt. Any other is given back. */
export function fromContention(error: unknown): unknown {
  const { code, errno, message } = Object(error) as { code?: string; errno?: number; message: string };
  if (LOST_RACE.includes(code) || LOST_RACE.includes(errno)) return new StaleError(message, { cause: error });
  if (!OUT_OF_TIME.includes(code) && !OUT_OF_TIME.includes(errno)) return error;
  const text = `The database did not answer in time (${message}). Look for a transaction that holds its locks too long.`;
  return new SagalineError('database-unavailable', text, { cause: error });
}

/** True for what is no fault of any message, and so costs no attempt. */
export function isTransient(error: unknown): boolean {
  return error instanceof StaleError || hasCode(error, 'database-unavailable');
}

export function idConflict(id: string | undefined, index: number): Error {
  return new SagalineError(
    'event-id-conflict',
    `The event id ${JSON.stringify(id)} (event ${index + 1} of this call) is already stored with another type, stream or data. Give each event its own id.`,
  );
}

/** Where in its call the event stands that an `event-id-conflict` is about. */
export function conflictingIndex({ message }: Error): number {
  return Number(/\(event (\d+) of this call\)[^"]*$/.exec(message)?.[1]) - 1;
}
