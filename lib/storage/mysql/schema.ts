import { SQL_MODE } from '../drivers/mysql-session.js';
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
  return [
    `-- A procedure keeps the sql_mode that it was created under.\nset @sagaline_sql_mode = @@sql_mode, sql_mode = '${SQL_MODE}';`,
    ...statements,
    'set sql_mode = @sagaline_sql_mode;\n',
  ].join('\n\n');
}
