import type { Tables } from '../tables.js';
import { render } from './names.js';
import { functions, migrations, tables as tableTemplates } from './sql.generated.js';

export interface Migration {
  readonly version: number;
  readonly name: string;
  readonly sql: string;
}

export const MIGRATIONS: readonly Migration[] = Object.entries(migrations).map(([file, sql]) => ({
  version: Number.parseInt(file, 10),
  name: file.slice(file.indexOf('_') + 1),
  sql,
}));

export const LATEST_VERSION = MIGRATIONS.length;

/** Raise it only with a migration that releases before this version cannot run on. */
const OLDEST_COMPATIBLE = 1;

/** A table that the app's sagas and settings call for. */
export interface OwnTable {
  readonly name: string;
  readonly kind: 'instances' | 'locks';
}

export function ownTables({ instances, deadlineLocks }: Tables): OwnTable[] {
  const byName = new Map([...instances.values()].map((name) => [name.toLowerCase(), name]));
  const locks: OwnTable[] = deadlineLocks === null ? [] : [{ name: deadlineLocks, kind: 'locks' }];
  return [...[...byName.values()].map((name): OwnTable => ({ name, kind: 'instances' })), ...locks];
}

// Outside functions, a blank line follows each statement.
function split(sql: string): string[] {
  return sql.trim().split(/(?<=;)\n\n/);
}

/** The statements that take the schema from `version` to this release's and add the tables in `missing`. */
export function schemaStatements(tables: Tables, version: number, missing: readonly OwnTable[]): string[] {
  const pending = MIGRATIONS.filter((migration) => migration.version > version);
  const templates = [
    ...(version === 0 ? split(tableTemplates.migrations) : []),
    ...pending.flatMap(({ sql, version, name }) => [
      ...split(sql),
      `insert into {{migrations}} (version, name, oldest_compatible) values (${version}, '${name}', ${OLDEST_COMPATIBLE});`,
    ]),
    ...(pending.length > 0 ? Object.values(functions).map((sql) => sql.trim()) : []),
  ];
  const created = missing.flatMap(({ name, kind }) =>
    split(render(tables, kind === 'locks' ? tableTemplates.deadline_locks : tableTemplates.instances, name)),
  );
  return [...templates.map((template) => render(tables, template)), ...created];
}

/** The whole schema as a script, for a migration tool. */
export function schemaScript(tables: Tables): string {
  return `${schemaStatements(tables, 0, ownTables(tables)).join('\n\n')}\n`;
}
