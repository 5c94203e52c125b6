import type { SagaStore } from '../../definition/saga-store.js';
import { type FoundRow, storeOn } from '../built-in-store.js';
import type { Tables } from '../tables.js';
import { saveInstances } from './save-instances.js';
import { Sql } from './sql.js';
import { toTime } from './values.js';

const SELECT = `select saga_id as id, state, upgrade_count as upgradeCount, version, ended_at as endedAt
  from {{$table}} force index (primary) where saga_type = $sagaType`;

export function builtInStore(tables: Tables): SagaStore {
  return storeOn(tables, (tx, sagaType, table) => {
    const sql = new Sql(tx, tables);
    const args = { table, sagaType };
    const find = (sagaId: string): Promise<FoundRow[]> =>
      sql.rows(`${SELECT} and saga_id = $sagaId`, { ...args, sagaId });
    return {
      find,
      async save(row) {
        // A refused insert would abort the transaction, which a wrapper may want to go on with.
        if (row.version === null && (await find(row.sagaId)).length > 0) return false;
        return (await saveInstances(sql, { ...args, now: await sql.now() }, [row])).length === 0;
      },
      delete: (sagaId) =>
        sql.write('delete from {{$table}} where saga_type = $sagaType and saga_id = $sagaId', { ...args, sagaId }),
      list: (after, limit) =>
        sql.rows(`${SELECT} and saga_id > $after order by saga_id limit $limit`, { ...args, after, limit }),
      listEnded: (before, limit) =>
        sql.rows(
          `select saga_id as id from {{$table}} force index (by_end)
           where saga_type = $sagaType and ended_at < $before order by ended_at limit $limit`,
          { ...args, before: toTime(before), limit },
        ),
    };
  });
}
