import { type SchemaSource, schemaStatements } from '../schema.js';
import type { Tables } from '../tables.js';
import { render } from './names.js';
import { migrations, procedures, tables } from './sql.generated.js';

export const SOURCE: SchemaSource = {
  migrations,
  tables,
  routines: Object.entries(procedures).flatMap(([name, sql]) => [`drop procedure if exists {{${name}}};`, sql.trim()]),
  render,
};

/** The whole schema as a script, for the mysql client or a migration tool. */
export function schemaScript(names: Tables): string {
  const statements = schemaStatements(SOURCE, names).map((sql) =>
    /^create procedure/m.test(sql) ? `DELIMITER //\n${sql.slice(0, -1)}\n//\nDELIMITER ;` : sql,
  );
  return `${statements.join('\n\n')}\n`;
}
