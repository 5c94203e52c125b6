import { SagalineError } from '../../definition/errors.js';
import type { Database, Transaction } from '../../definition/saga-store.js';

// Comments that a server would run, /*! and /*M!, are not passed over.
const KEEPS_TRANSACTION =
  /^(?:\s|\(|(?:--\s|#)[^\n]*\n|\/\*(?!M?!)(?:[^*]|\*(?!\/))*\*\/)*(?:select|insert|update|delete|replace|with|values|table|call|do|show|explain|savepoint|release|rollback\s+(?:work\s+)?to|(?:create|drop)\s+temporary)\b/i;

/** The engine's transaction for a handler or a store. Most other statements, DDL among them, would commit it. */
export function lend(db: Database): Database {
  return {
    async query(sql, params) {
      if (KEEPS_TRANSACTION.test(sql)) return db.query(sql, params);
      throw new SagalineError(
        'invalid-input',
        'On MySQL a statement here must begin with select, insert, update, delete, replace or call, since others could commit the transaction early. Correct its first word, or run it on a connection of your own.',
      );
    },
  };
}

/** A caller's transaction, for calling a procedure. Its first value is given as `outcome`, however the client nests it. */
export function borrow(tx: Transaction): Database {
  return {
    async query<R>(sql: string, params: unknown[] = []) {
      const result = await tx.query(sql, params);
      let outcome: unknown = Array.isArray(result) ? result : result.rows;
      while (outcome instanceof Object && !Buffer.isBuffer(outcome)) [outcome] = Object.values(outcome);
      return { rows: [{ outcome } as R], rowCount: 1 };
    },
  };
}
