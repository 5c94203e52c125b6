import type { Sql } from './sql.js';

export async function holdDeadlineLeases(
  sql: Sql,
  owner: string,
  sagaTypes: readonly string[],
  timeout: number,
): Promise<string[]> {
  const args = { table: sql.tables.deadlineLocks, owner, timeout: Math.ceil(timeout) };
  const names = async (condition: string): Promise<string[]> =>
    (await sql.rows<{ name: string }>(`select name from {{$table}} where ${condition}`, args)).map(({ name }) => name);

  // Looking first spares the others a row lock on every try.
  const taken = await names('owner <> $owner and expires_at > utc_timestamp(3)');
  const free = sagaTypes.filter((name) => !taken.includes(name));
  if (free.length === 0) return [];
  const expiry = 'utc_timestamp(3) + interval $timeout * 1000 microsecond';
  // Assignments take effect in order, so the second sees the new owner.
  for (const name of free)
    await sql.write(
      `insert into {{$table}} (name, owner, expires_at) values ($name, $owner, ${expiry})
       on duplicate key update owner = if(expires_at <= utc_timestamp(3), $owner, owner), expires_at = if(owner = $owner, ${expiry}, expires_at)`,
      { ...args, name },
    );
  return (await names('owner = $owner')).filter((name) => free.includes(name));
}

export async function releaseDeadlineLeases(sql: Sql, owner: string): Promise<void> {
  const args = { table: sql.tables.deadlineLocks, owner };
  for (const { name } of await sql.rows<{ name: string }>('select name from {{$table}} where owner = $owner', args))
    await sql.write('delete from {{$table}} where name = $name and owner = $owner', { ...args, name });
}
