import { closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { PGlite, types } from '@electric-sql/pglite';
import { tryLock } from 'fs-native-extensions';
import { describeError, SagalineError, StartupError } from '../../../definition/errors.js';
import type { Database } from '../../../definition/saga-store.js';
import { type Driver, type OpenTransaction, PAGE_BYTES } from '../driver.js';
import { resetTo, selectState } from '../postgres-session-state.js';
import { type EndTurn, Turns } from '../turns.js';
import { sendAsPg } from './as-pg.js';
import { openMigrationSessions } from './migration-sessions.js';

/** The system drops this lock when its process dies, so it is never stale. */
function lockDirectory(directory: string): number {
  let lock: number;
  try {
    mkdirSync(directory, { recursive: true });
    lock = openSync(join(directory, 'lock'), 'a+');
  } catch (error) {
    throw new StartupError([`The embedded database needs a directory it can write to: ${describeError(error)}`]);
  }
  if (tryLock(lock)) return lock;
  closeSync(lock);
  throw new StartupError([
    `The embedded database in ${directory} is already open, and it takes one process at a time. Stop the other one or, if it is "sagaline dev", leave out --database to go through it.`,
  ]);
}

async function openData(data: string): Promise<PGlite> {
  if (!existsSync(data)) {
    // Built aside, so that a kill cannot leave half a database in place.
    const draft = `${data}.new`;
    rmSync(draft, { recursive: true, force: true });
    await (await PGlite.create(draft)).close();
    renameSync(draft, data);
  }
  // As pg gives it.
  return PGlite.create(data, { parsers: { [types.INT8]: (text: string): string => text } });
}

export async function openEmbedded(path: string): Promise<Driver> {
  const directory = resolve(path);
  const lock = lockDirectory(directory);
  const db = await openData(join(directory, 'data')).catch((error: unknown) => {
    closeSync(lock);
    throw error;
  });
  const { rows } = await db.query<{ state: string }>(selectState(false));
  const reset = resetTo(JSON.parse(rows[0]?.state as string)).join('; ');
  // There is one connection, so a transaction keeps everything else waiting.
  const turns = new Turns();
  const inTurn = <T>(work: () => Promise<T>): Promise<T> => turns.take().then((endTurn) => work().finally(endTurn));

  const query: Database['query'] = async (sql, params) => {
    // PGlite never leaves the thread, and would starve timers and signals.
    await setImmediate();
    const { rows, affectedRows } = await db.query<never>(sql, params);
    return { rows, rowCount: affectedRows || rows.length };
  };

  async function begin(): Promise<OpenTransaction> {
    let endTurn: EndTurn | undefined = await turns.take();
    let isLent = false;
    const pending = new Set<Promise<unknown>>();
    async function end(statement: string): Promise<void> {
      const done = endTurn;
      endTurn = undefined;
      if (!done) return;
      await Promise.allSettled(pending);
      await db
        .exec(statement)
        .catch((error: unknown) => db.exec('rollback').then(() => Promise.reject(error)))
        .finally(() => (isLent ? db.exec(reset) : undefined))
        .finally(done);
    }
    await db.exec('begin').catch((error: unknown) => {
      endTurn?.();
      throw error;
    });
    async function within<T>(send: () => Promise<T>): Promise<T> {
      if (!endTurn) throw new SagalineError('invalid-input', 'The transaction is over.');
      const result = send();
      pending.add(result);
      return result.finally(() => pending.delete(result));
    }
    return {
      query: (sql, params) => within(() => query(sql, params)),
      queryForUser(sql, params) {
        isLent = true;
        return within(() => query(sql, params));
      },
      sendAsPg(statement) {
        isLent = true;
        return within(() => sendAsPg(db, statement));
      },
      // After a failed statement, a bare commit would roll back in silence.
      commit: () => end('select; commit'),
      rollback: () => end('rollback').catch(() => {}),
    };
  }

  return {
    embedded: true,
    connections: 1,
    pageBytes: PAGE_BYTES,
    query: (sql, params) => inTurn(() => query(sql, params)),
    begin,
    async openMigrationSessions() {
      const endTurn = await turns.take();
      return openMigrationSessions(db, () =>
        db
          .exec('rollback')
          .then(() => db.exec(reset))
          .finally(endTurn),
      );
    },
    close: () => inTurn(() => db.close()).finally(() => closeSync(lock)),
  };
}
