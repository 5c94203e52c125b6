import type pg from 'pg';
import { CONNECT_TIMEOUT, MAX_TIMEOUT, type OpenTransaction } from '../driver.js';
import type { PgQuery } from '../pg-query.js';
import { maySetCustom } from '../postgres-session-state.js';
import { behind, pipeline, type Statement } from './pipeline.js';
import { marked, type Session, toResult } from './session.js';
import type { PoolStates } from './states.js';

const LIMITS = ['statement_timeout', 'idle_in_transaction_session_timeout', 'tcp_user_timeout'];

/** See `Driver.begin`. */
export async function begin(
  open: (timeout: number) => Promise<Session>,
  states: PoolStates,
  timeout: number,
  isLazy: boolean,
): Promise<OpenTransaction> {
  const limit = Math.min(Math.ceil(timeout), MAX_TIMEOUT - CONNECT_TIMEOUT);
  const session = await open(limit + CONNECT_TIMEOUT);
  const start = ['begin isolation level read committed', ...LIMITS.map((name) => `set local ${name} = ${limit}`)];
  const known = states.known(session);
  let reset: readonly Statement[];
  try {
    if (known && !isLazy) await session.send({ text: start.join('; ') });
    reset = known ?? (await states.readAndBegin(session, start.join('; ')));
  } catch (error) {
    session.release(false);
    throw error;
  }
  /** It goes in front of each statement until the server has confirmed it, so that none can commit by itself. */
  let unconfirmed: Statement[] = known && isLazy ? start.map((text) => ({ text })) : [];
  let hasSetCustom = false;
  let committed: Promise<void> | undefined;

  async function send(config: PgQuery): Promise<pg.QueryResult> {
    const values = config.values || [];
    // pg would refuse them too, but only after what goes in front had been written.
    if (!Array.isArray(values)) throw new Error('Query values must be an array');
    const query = { ...config, text: marked(config.text, limit), values, queryMode: 'extended' } as pg.QueryConfig;
    if (unconfirmed.length === 0) return session.send(query);
    const confirm = (): void => {
      unconfirmed = [];
    };
    return session.submit(behind(session.client, unconfirmed, query, confirm), () => unconfirmed.length > 0);
  }

  const query: OpenTransaction['query'] = async (text, values) => toResult(await send({ text, values }));

  /**
   * Runs `last`, ends the transaction and resets the session in one call, which also reaches one backend behind a pooler.
   * Throws if `last` fails, which leaves the transaction open. Else gives how the ending went.
   */
  async function end(last: Statement[], statement: 'commit' | 'rollback'): Promise<{ tag?: string; error?: unknown }> {
    const before = last.length > 0 ? [...unconfirmed, ...last] : [];
    const tags: string[] = [];
    const error = await session.submit(pipeline(session.client, [...before, { text: statement }, ...reset], tags)).then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
    if (tags.length < before.length) throw error;
    const tag = tags[before.length];
    // A commit that is refused rolls back, and the rest of the call is not run.
    const isReset =
      !error || (!tag && session.isUsable && (await session.submit(pipeline(session.client, reset)).then(yes, no)));
    session.release(isReset && !hasSetCustom);
    return tag ? { tag } : { error };
  }

  function checkCommit({ tag, error }: { tag?: string; error?: unknown }): void {
    if (tag !== 'COMMIT') throw error ?? new Error('A statement failed earlier, so the transaction was rolled back.');
  }

  return {
    query,
    queryForUser(sql, params) {
      hasSetCustom ||= maySetCustom(sql);
      return query(sql, params);
    },
    sendAsPg(config) {
      hasSetCustom ||= maySetCustom(config.text);
      return send(config);
    },
    async runLast(sql, values) {
      const ending = await end([{ text: marked(sql, limit), values }], 'commit');
      committed = Promise.resolve(ending).then(checkCommit);
      committed.catch(() => {});
    },
    commit: () => committed ?? end([], 'commit').then(checkCommit),
    async rollback() {
      if (session.isUsable) await end([], 'rollback').catch(() => {});
      else session.release(false);
    },
  };
}

const yes = (): boolean => true;
const no = (): boolean => false;
