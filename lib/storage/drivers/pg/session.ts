import { connect, type Socket } from 'node:net';
import type pg from 'pg';
import { SagalineError } from '../../../definition/errors.js';
import type { Database } from '../../../definition/saga-store.js';
import { CANCEL_TIMEOUT, isOutage, SLOW_CALL, unavailable } from '../driver.js';
import type { Submitted } from './pipeline.js';

/** The server shows only the first 1024 bytes of a running statement. */
const MAX_BYTES_BEFORE_MARK = 980;
const CANCEL_REQUEST_CODE = 80_877_102;

/** What pg's types leave out. */
type Client = pg.PoolClient &
  Pick<pg.Client, 'host' | 'port' | 'connection'> & { processID: number; secretKey: number };

/**
 * Marks a statement as Sagaline's for `end_frozen`, with its transaction's time limit if it is in one.
 * The mark goes last where it can, so that the positions in an error stay true.
 */
export function marked(sql: string, limit?: number): string {
  const mark = `/* sagaline ${limit === undefined ? '' : `${limit}ms `}*/`;
  return Buffer.byteLength(sql) > MAX_BYTES_BEFORE_MARK ? `${mark} ${sql}` : `${sql}\n${mark}`;
}

export function toResult<R>({ rows, rowCount }: pg.QueryResult): { rows: R[]; rowCount: number } {
  return { rows, rowCount: rowCount ?? 0 };
}

/** Asks the server to stop a connection's statement. It takes no login, and a pooler passes it on. */
function cancel({ host, port, connection, processID, secretKey }: Client): Promise<void> {
  const { remoteAddress, remotePort } = connection.stream as Socket;
  const address = host.startsWith('/')
    ? { path: `${host}/.s.PGSQL.${port}` }
    : remoteAddress && remotePort && { host: remoteAddress, port: remotePort };
  if (!address) return Promise.resolve();
  const request = Buffer.alloc(16);
  for (const [index, field] of [request.length, CANCEL_REQUEST_CODE, processID, secretKey].entries())
    request.writeInt32BE(field, index * 4);
  return new Promise((resolve) => {
    const socket = connect({ ...address, timeout: CANCEL_TIMEOUT });
    socket.on('timeout', () => socket.destroy());
    socket.on('error', () => {}).on('close', () => resolve());
    socket.resume().write(request);
  });
}

/** One checked-out connection. */
export class Session implements Database {
  readonly client: Client;
  readonly #timeout: number;
  readonly #onSlowCall: () => void;
  #running = 0;
  #hasTimedOut = false;
  #lost: unknown;
  #released = false;
  readonly #onError = (error: unknown): void => {
    this.#lost ??= error;
  };

  constructor(client: pg.PoolClient, timeout: number, onSlowCall: () => void) {
    this.client = client as Client;
    this.#timeout = timeout;
    this.#onSlowCall = onSlowCall;
    client.on('error', this.#onError);
  }

  // With a callback: an error can come in the packet that opens the connection, before a promise's reader could listen for it.
  static open(pool: pg.Pool, timeout: number, onSlowCall: () => void): Promise<Session> {
    return new Promise<Session>((resolve, reject) =>
      pool.connect((error, client) =>
        client && !error ? resolve(new Session(client, timeout, onSlowCall)) : reject(error),
      ),
    ).catch((error: unknown) => Promise.reject(unavailable(error)));
  }

  onNotify(listener: () => void): void {
    this.client.on('notification', listener);
  }

  get isUsable(): boolean {
    return this.#running === 0 && !this.#lost && !this.#released;
  }

  // The extended protocol takes one statement, with or without parameters.
  async query<R>(text: string, values: unknown[] = []): Promise<{ rows: R[]; rowCount: number }> {
    return toResult(await this.send({ text, values, queryMode: 'extended' } as pg.QueryConfig));
  }

  send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#call(() => this.client.query({ ...config, query_timeout: this.#timeout } as pg.QueryConfig));
  }

  /** If the server refuses it while `isVital` holds, the connection counts as lost. */
  submit(query: Submitted, isVital?: () => boolean): Promise<pg.QueryResult> {
    if (this.#lost) return Promise.reject(unavailable(this.#lost));
    query.query_timeout = this.#timeout;
    const submit = (): Promise<pg.QueryResult> =>
      new Promise<pg.QueryResult>((resolve, reject) => {
        query.callback = (error, result) => (error ? reject(error) : resolve(result as pg.QueryResult));
        this.client.query(query);
      }).catch((error: Error) => {
        // As pg does for its own promises: the stack then leads to the caller, not to the socket.
        Error.captureStackTrace(error);
        throw error;
      });
    return this.#call(submit, isVital);
  }

  async #call(send: () => Promise<pg.QueryResult>, isVital?: () => boolean): Promise<pg.QueryResult> {
    if (this.#released) throw new SagalineError('invalid-input', 'The transaction is over.');
    this.#running++;
    const slow = setInterval(this.#onSlowCall, SLOW_CALL).unref();
    try {
      return await send();
    } catch (error) {
      const { code = '', severity, file, syscall, message } = error as pg.DatabaseError & NodeJS.ErrnoException;
      // PostgreSQL's errors name the source file that raised them, and a pooler's own do not.
      const isFromStatement = file !== undefined && severity !== 'FATAL';
      this.#hasTimedOut ||= !severity && message === 'Query read timeout';
      if (severity ? isOutage(code, isFromStatement) || isVital?.() : syscall || this.#hasTimedOut)
        this.#lost ??= error;
      throw this.#lost ? unavailable(this.#lost) : error;
    } finally {
      clearInterval(slow);
      this.#running--;
    }
  }

  /** A connection in an unknown state is closed, which also rolls it back. */
  release(isClean: boolean): void {
    if (this.#released) return;
    const keep = isClean && this.isUsable;
    this.#released = true;
    if (keep) this.client.off('error', this.#onError);
    const release = (): void => this.client.release(!keep);
    // The server would run an abandoned statement to its end. A pooler passes the request on only while the client is there.
    if (this.#running > 0 || this.#hasTimedOut) Promise.resolve(this.client).then(cancel).then(release, release);
    else release();
  }
}
