import type { EngineDatabase } from '../drivers/driver.js';
import type { UserDatabase } from '../drivers/pg-query.js';
import { oneAtATime } from '../drivers/turns.js';

/** What decides whether the engine finds its tables and may write to them. In this order, since the first resets the second. */
const SETTINGS = ['session_authorization', 'role', 'search_path'];

const MAY_CHANGE_SETTINGS =
  /\b(?:re)?set\s+(?:session\s+|local\s+)?"?(?:role|search_path|schema|authorization|session\w*|all)\b|\bset_config\b(?!\s*\(\s*'\w+\.)|^\s*(?:call|do)\b/i;

type Side = 'engine' | 'user';

/**
 * One transaction, as the engine and users' code each see it: a role or a search path that users' code sets does not
 * apply to the engine's statements. It takes further calls only after a statement that may have set one.
 */
export function share(db: EngineDatabase, forUser: UserDatabase): { engine: EngineDatabase; user: UserDatabase } {
  const inTurn = oneAtATime();
  let engineSettings: string[] | undefined;
  /** The settings of users' code, kept here while the engine's are in force. */
  let userSettings: string[] | undefined;

  // With `show`, which unlike a select may come before `set transaction`.
  async function read(): Promise<string[]> {
    const values: string[] = [];
    for (const name of SETTINGS)
      values.push(Object.values((await db.query(`show ${name}`)).rows[0] ?? {})[0] as string);
    return values;
  }

  async function change(from: string[], to: string[]): Promise<void> {
    const first = to.findIndex((value, index) => value !== from[index]);
    for (let index = first; index >= 0 && index < SETTINGS.length; index++)
      await db.query('select pg_catalog.set_config($1::text, $2::text, true)', [SETTINGS[index], to[index]]);
  }

  async function switchTo(side: Side, sql: string): Promise<void> {
    if (side === 'engine') {
      if (!engineSettings || userSettings) return;
      userSettings = await read();
      return change(userSettings, engineSettings);
    }
    const restored = userSettings;
    userSettings = undefined;
    // This fails only in a failed transaction, which may yet be rolled back to a savepoint.
    if (engineSettings && restored) await change(engineSettings, restored).catch(() => {});
    else if (!engineSettings && MAY_CHANGE_SETTINGS.test(sql)) engineSettings = await read();
  }

  const as = <T>(side: Side, sql: string, send: () => Promise<T>): Promise<T> =>
    inTurn(() => switchTo(side, sql).then(send));
  const { sendAsPg } = forUser;
  const { runLast } = db;
  return {
    engine: {
      query: (sql, params) => as('engine', sql, () => db.query(sql, params)),
      runLast: runLast && ((sql, params) => as('engine', sql, () => runLast(sql, params))),
    },
    user: {
      query: (sql, params) => as('user', sql, () => forUser.query(sql, params)),
      sendAsPg: sendAsPg && ((query) => as('user', query.text, () => sendAsPg(query))),
    },
  };
}
