import { LIST_BYTES, type Listed } from '../../port/control.js';
import type { Sql } from '../sql.js';

export interface Query {
  readonly columns: string;
  /** From `from` to `order by`. */
  readonly rest: string;
  /** For rows that can be large: a row's size. Sizes are read first, so that no more is fetched than is given. */
  readonly bytes?: string;
}

export async function list<Row>(
  sql: Sql,
  { columns, rest, bytes }: Query,
  args: object,
  limit: number,
): Promise<Listed<Row>> {
  let count = limit;
  if (bytes) {
    const sizes = await sql.rows<{ bytes: number }>(`select ${bytes} as bytes ${rest} limit $limit`, {
      ...args,
      limit,
    });
    let total = 0;
    const over = sizes.findIndex((size) => {
      total += size.bytes;
      return total > LIST_BYTES;
    });
    if (over >= 0) count = Math.max(1, over);
  }
  return toListed(await sql.rows<Row>(`select ${columns} ${rest} limit $limit`, { ...args, limit: count + 1 }), count);
}

export function toListed<Row>(rows: readonly Row[], limit: number): Listed<Row> {
  return { rows: rows.slice(0, limit), more: rows.length > limit };
}

/** A condition that holds when the argument is absent. Arguments are written into the statement, so it costs nothing. */
export function matches(column: string, argument: string): string {
  return `($${argument} is null or ${column} = $${argument})`;
}
