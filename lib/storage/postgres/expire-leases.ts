import type { Sql } from './sql.js';

export async function expireLeases(sql: Sql): Promise<void> {
  const { deadlineLocks } = sql.tables;
  await sql.run('delete from {{workers}}');
  await sql.run('update {{partitions}} set expires_at = {{clock}}() where owner is not null');
  await sql.run('update {{outbox}} set due_at = {{clock}}() where due_at > {{clock}}() and claim is not null');
  if (deadlineLocks) await sql.run('delete from {{$table}}', [], deadlineLocks);
}
