import { schemaStatements } from '../schema.js';
import { readSchemaState } from './inspect-schema.js';
import { SOURCE } from './schema.js';
import type { Sql } from './sql.js';

export async function migrate(sql: Sql): Promise<void> {
  // One lock for every prefix, since two apps can name the same table.
  await sql.run(`select pg_advisory_xact_lock(hashtextextended('sagaline migration', 0))::text`);
  const { version, missing, faults } = await readSchemaState(sql);
  if (faults.length > 0) return;
  for (const statement of schemaStatements(SOURCE, sql.tables, version, missing)) await sql.run(statement);
}
