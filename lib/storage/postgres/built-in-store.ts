import type { SagaStore } from '../../definition/saga-store.js';
import { storeOn } from '../built-in-store.js';
import type { CallLimits } from '../drivers/driver.js';
import type { Tables } from '../tables.js';
import { instanceLines } from './commit-page.js';
import { Sql } from './sql.js';

const SELECT = `select saga_id as id, state::text as state, upgrade_count as "upgradeCount", version,
  {{to_ms}}(ended_at) as "endedAt" from {{$table}} where saga_type = $1`;

export function builtInStore(tables: Tables, limits?: CallLimits): SagaStore {
  return storeOn(tables, (tx, sagaType, table) => {
    const sql = new Sql(tx, tables, limits);
    const rows = <Row>(template: string, ...params: unknown[]): Promise<Row[]> =>
      sql.rows(template, [sagaType, ...params], table);
    return {
      find: (sagaId) => rows(`${SELECT} and saga_id = $2`, sagaId),
      async save(row) {
        const params = [table.toLowerCase(), sagaType, ...instanceLines([row])];
        return !(await sql.value('{{save_instances}}($1, $2, $3::text, $4::text)', params));
      },
      delete: (sagaId) => rows('delete from {{$table}} where saga_type = $1 and saga_id = $2 returning 1', sagaId),
      list: (after, limit) => rows(`${SELECT} and saga_id > $2 order by saga_id limit $3`, after, limit),
      listEnded: (before, limit) =>
        rows(
          'select saga_id as id from {{$table}} where saga_type = $1 and ended_at < {{from_ms}}($2) order by ended_at limit $3',
          before,
          limit,
        ),
    };
  });
}
