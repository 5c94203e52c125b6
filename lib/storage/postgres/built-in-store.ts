import { OptimisticLockError, SagalineError } from '../../definition/errors.js';
import type { Database, FoundInstance, SagaStore } from '../../definition/saga-store.js';
import type { CallLimits } from '../drivers/driver.js';
import type { Tables } from '../tables.js';
import { Sql } from './sql.js';

interface Row {
  readonly id: string;
  readonly state: string;
  readonly upgradeCount: number;
  readonly version: number;
  readonly endedAt: number | null;
}

const SELECT = `select saga_id as id, state::text as state, upgrade_count as "upgradeCount", version,
  {{to_ms}}(ended_at) as "endedAt" from {{$table}} where saga_type = $1`;

function toInstance({ state, upgradeCount, version, endedAt }: Row): FoundInstance {
  return {
    state: JSON.parse(state),
    upgradeCount,
    version,
    ended: endedAt !== null,
    endedAt: endedAt === null ? null : new Date(endedAt),
  };
}

/** The store as an app can wrap it. When none does, a page saves through `commitPage` instead. */
export function builtInStore(tables: Tables, limits?: CallLimits): SagaStore {
  function tableOf(sagaType: string): string {
    const table = tables.instances.get(sagaType);
    if (table === undefined) throw new SagalineError('not-found', `The app has no saga type "${sagaType}".`);
    return table;
  }

  function select<R>(tx: Database, sagaType: string, template: string, ...params: unknown[]): Promise<R[]> {
    return new Sql(tx, tables, limits).rows<R>(template, [sagaType, ...params], tableOf(sagaType));
  }

  return {
    async find(tx, sagaType, sagaId) {
      const [row] = await select<Row>(tx, sagaType, `${SELECT} and saga_id = $2`, sagaId);
      return row ? toInstance(row) : null;
    },
    async save(tx, sagaType, sagaId, { state, upgradeCount, ended }, version) {
      const row = { sagaId, state: JSON.stringify(state) ?? 'null', upgradeCount, ended, version, steps: 1 };
      const conflicts = await new Sql(tx, tables, limits).value('{{save_instances}}($1, $2, $3::text::jsonb)', [
        tableOf(sagaType).toLowerCase(),
        sagaType,
        JSON.stringify([row]),
      ]);
      if (conflicts) throw new OptimisticLockError();
    },
    async delete(tx, sagaType, sagaId) {
      await select(tx, sagaType, 'delete from {{$table}} where saga_type = $1 and saga_id = $2 returning 1', sagaId);
    },
    async list(tx, sagaType, { after, limit }) {
      const rows = await select<Row>(
        tx,
        sagaType,
        `${SELECT} and saga_id > $2 order by saga_id limit $3`,
        after ?? '',
        limit,
      );
      return rows.map((row) => ({ id: row.id, ...toInstance(row) }));
    },
    async listEnded(tx, sagaType, { before, limit }) {
      const template = `select saga_id as id from {{$table}} where saga_type = $1 and ended_at < {{from_ms}}($2) order by ended_at limit $3`;
      return (await select<{ id: string }>(tx, sagaType, template, before.getTime(), limit)).map(({ id }) => id);
    },
  };
}
