import { type SchemaSource, schemaStatements } from '../schema.js';
import type { Tables } from '../tables.js';
import { render } from './names.js';
import { functions, migrations, tables } from './sql.generated.js';

export const SOURCE: SchemaSource = {
  migrations,
  tables,
  routines: Object.values(functions).map((sql) => sql.trim()),
  render,
};

/** The whole schema as a script, for a migration tool. */
export function schemaScript(names: Tables): string {
  return `${schemaStatements(SOURCE, names).join('\n\n')}\n`;
}
