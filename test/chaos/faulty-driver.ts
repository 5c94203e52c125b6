import { setTimeout as sleep } from 'node:timers/promises';
import { SagalineError } from '../../lib/definition/errors.js';
import type { Engine } from '../../lib/runtime/engine/engine.js';
import type { Driver } from '../../lib/storage/drivers/driver.js';
import type { Dialect } from './dialect.js';

/**
 * `refused` fails before it runs. `unanswered` runs and loses its reply. `late` fails at once, and runs after `delay`
 * all the same. `slow` runs after `delay`, with its caller waiting.
 */
export const CALL_FAULTS = ['refused', 'unanswered', 'late', 'slow'] as const;

export interface CallFault {
  readonly kind: (typeof CALL_FAULTS)[number];
  readonly delay: number;
}

/** Is asked before every call: a statement, `begin` or `commit`. */
export type Plan = (call: string) => CallFault | undefined;

const OUTAGE = 'The database is unavailable: a planned fault.';
const outage = (): Error => new SagalineError('database-unavailable', OUTAGE);

/** `settled` resolves once no late call is still on its way. */
export function faultyDriver(driver: Driver, plan: Plan): Driver & { settled(): Promise<unknown> } {
  const late = new Set<Promise<unknown>>();

  /** `after` clears up what a caller that saw an outage cannot. */
  async function call<T>(name: string, run: () => Promise<T>, after?: (result?: T) => unknown): Promise<T> {
    const { kind, delay } = plan(name) ?? {};
    if (!kind) return run();
    if (kind === 'slow') return sleep(delay).then(run);
    const running = kind === 'refused' ? Promise.resolve(undefined) : kind === 'late' ? sleep(delay).then(run) : run();
    const over = running.then(after, () => after?.()).finally(() => late.delete(over));
    late.add(over);
    if (kind !== 'late') await over;
    throw outage();
  }

  return {
    ...driver,
    query: (sql, params) => call(sql, () => driver.query(sql, params)),
    async begin(...args) {
      const tx = await call(
        'begin',
        () => driver.begin(...args),
        (opened) => opened?.rollback(),
      );
      // A fault loses the connection, and the transaction with it.
      let isLost = false;
      const within = async <T>(name: string, run: () => Promise<T>): Promise<T> => {
        if (isLost) throw outage();
        return call(name, run, () => tx.rollback()).catch((error) => {
          isLost ||= error.message === OUTAGE;
          throw error;
        });
      };
      const { commit, rollback, ...ways } = tx;
      const faulty = Object.entries(ways).map(([way, send]: [string, (...args: unknown[]) => Promise<unknown>]) => [
        way,
        send && ((statement, ...rest) => within(statement.text ?? statement, () => send(statement, ...rest))),
      ]);
      return {
        // Every way to send a statement that the driver has.
        ...(Object.fromEntries(faulty) as typeof ways),
        commit: () => within('commit', commit),
        rollback: async () => (isLost ? undefined : rollback()),
      };
    },
    settled: () => Promise.all(late),
  };
}

/** The same engine, with its calls going through `driver`. */
export function through(engine: Engine, dialect: Dialect, driver: Driver): Engine {
  return { ...engine, storage: dialect.storageOn(driver, engine.storage.tables) };
}
