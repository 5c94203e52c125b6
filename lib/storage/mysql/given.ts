const TYPES = {
  id: 'varbinary(640)',
  number: 'bigint',
  flag: 'boolean',
  time: 'varchar(23)',
  text: 'text character set utf8mb4',
};

/**
 * The argument `given` as a table `g`. Join from it with `straight_join` and `force index`: a statement that locks
 * rows must reach them by key, because a scan would wait for every locked row on its way.
 */
export function given(columns: Readonly<Record<string, keyof typeof TYPES>>): string {
  const each = Object.entries(columns).map(([name, type]) => `\`${name}\` ${TYPES[type]} path '$.${name}'`);
  return `json_table($given, '$[*]' columns (${each.join(', ')})) g`;
}

/** Locks the rows of a table that is joined from `given`. MySQL must be told which table, and MariaDB cannot be. */
export function forUpdate(alias: string): string {
  return `for update /*!80000 of ${alias} */`;
}

/** Joins the rows of `table` whose primary key is a given `seq`. */
export function bySeq(table: string, alias: string, more: Parameters<typeof given>[0] = {}): string {
  return `${given({ seq: 'number', ...more })} straight_join ${table} ${alias} force index (primary) on ${alias}.seq = g.seq`;
}

/** Joins the rows of `table` that belong to the given `sagaId`s of `$sagaType`. */
export function byInstance(table: string, alias: string, index: string): string {
  return `${given({ sagaId: 'id' })} straight_join ${table} ${alias} force index (${index})
    on ${alias}.saga_type = $sagaType and ${alias}.saga_id = g.sagaId`;
}

/** Joins, as `d`, the deadlines of `$sagaType` with a given `sagaId`, `type` and `key`. */
export function byDeadline(more: Parameters<typeof given>[0] = {}): string {
  return `${given({ sagaId: 'id', type: 'id', key: 'id', ...more })} straight_join {{$deadlines}} d force index (primary)
    on d.saga_type = $sagaType and d.saga_id = g.sagaId and d.name = g.type and d.key = g.key`;
}

/** Joins, as `p`, the given `partition`s of `$sagaType`. */
export function byPartition(more: Parameters<typeof given>[0] = {}): string {
  return `${given({ partition: 'number', ...more })} straight_join {{partitions}} p force index (primary)
    on p.saga_type = $sagaType and p.partition = g.partition`;
}

/** Just these fields of each row, so that no more is sent than the statement reads. */
export function pick<Row, Name extends keyof Row>(rows: readonly Row[], ...names: Name[]): Pick<Row, Name>[] {
  return rows.map((row) => {
    const picked = {} as Pick<Row, Name>;
    for (const name of names) picked[name] = row[name];
    return picked;
  });
}
