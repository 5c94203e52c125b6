import type pg from 'pg';
import { resetTo, selectState } from '../postgres-session-state.js';
import type { Statement } from './pipeline.js';
import type { Session } from './session.js';

/** Knows what each of a pool's connections held before a transaction, so that it can be put back afterwards. */
export class PoolStates {
  readonly #pool: pg.Pool;
  readonly #isShared: boolean;
  /** `otherUses` counts the check-outs that were not Sagaline's, any of which may have changed the session. */
  readonly #known = new WeakMap<pg.PoolClient, { readonly reset: readonly Statement[]; otherUses: number }>();
  readonly #onAcquire = (client: pg.PoolClient): void => this.#count(client, 1);

  /** `isShared` is for a pool that the caller passed in. */
  constructor(pool: pg.Pool, isShared: boolean) {
    this.#pool = pool;
    this.#isShared = isShared;
    pool.on('acquire', this.#onAcquire);
  }

  noteOwnUse({ client }: Session): void {
    this.#count(client, -1);
  }

  /** The statements that put the session back, unless its state must be read first. */
  known({ client }: Session): readonly Statement[] | undefined {
    const known = this.#known.get(client);
    return known?.otherUses === 0 ? known.reset : undefined;
  }

  /** Reads the session's state and sends `start`, in one call. Gives the statements that put the state back. */
  async readAndBegin(session: Session, start: string): Promise<readonly Statement[]> {
    // In a transaction of its own, since `set transaction` must come before any select.
    const results = await session.send({ text: `begin; ${selectState(this.#isShared)}; commit; ${start}` });
    const state = JSON.parse((results as unknown as pg.QueryResult[])[1]?.rows[0].state);
    const reset = resetTo(state, this.#hasHooks()).map((text) => ({ text }));
    this.#known.set(session.client, { reset, otherUses: 0 });
    return reset;
  }

  close(): void {
    this.#pool.off('acquire', this.#onAcquire);
  }

  /** Whether the pool can run statements of its own on a new connection. */
  #hasHooks(): boolean {
    const { onConnect, verify, Client } = this.#pool.options;
    return Boolean(onConnect || verify || Client) || this.#pool.listenerCount('connect') > 0;
  }

  #count(client: pg.PoolClient, uses: number): void {
    const known = this.#known.get(client);
    if (known) known.otherUses += uses;
  }
}
