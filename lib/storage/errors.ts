import { hasCode, OptimisticLockError, SagalineError } from '../definition/errors.js';

/** What a write was decided on no longer holds. Nothing was stored; read again. */
export class StaleError extends Error {
  override name = 'StaleError';
}

/** A page was refused after an operator's action or a deploy, as is meant to happen. */
export class OvertakenError extends StaleError {}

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

/** An event's id is stored with other content. Nothing was stored. */
export class IdConflictError extends SagalineError {
  /** Where in its call the event stands. */
  readonly index: number;

  constructor(id: string | undefined, index: number) {
    super(
      'event-id-conflict',
      `The event id ${JSON.stringify(id)} (event ${index + 1} of this call) is already stored with another type, stream or data. Give each event its own id.`,
    );
    this.index = index;
  }
}

// The classes of SQLSTATE that speak of the server, the session or the statement. 42 is also a missing table or grant.
const NOT_ABOUT_ROWS = /^(08|0A|25|28|3D|3F|40|42|53|55|57|58|70|72|F0|HY|SG|XX)/;
// MySQL's errors about a value that have no class of their own: checks, functional indexes, JSON and long keys.
const ABOUT_ROWS: unknown[] = [1118, 1364, 1366, 1526, 3751, 3752, 3753, 3819, 3903, 3904, 3905, 3906, 3907, 4038];

function sqlStateOf(error: unknown): string | undefined {
  const { code, sqlState, severity } = Object(error) as Record<string, string | undefined>;
  return sqlState ?? (severity && code);
}

/** Whether a statement failed for want of a table, a function, a schema or a grant. */
export function lacksObjectOrGrant(error: unknown): error is Error {
  return /^(42|3F)/.test(sqlStateOf(error) ?? '') && !isRefusedRow(error);
}

/** Whether a write failed because of what some row holds, as when a constraint, an index or a trigger refuses it. */
export function isRefusedRow(error: unknown): boolean {
  if (error instanceof IdConflictError) return true;
  const state = sqlStateOf(error);
  return (
    ABOUT_ROWS.includes((error as { errno?: number } | null)?.errno) ||
    (state !== undefined && !NOT_ABOUT_ROWS.test(state))
  );
}
