import type { SchemaReport } from '../port/startup.js';
import { engineName, quote } from './names.js';
import { LATEST_VERSION, type OwnTable, ownTables } from './schema.js';
import type { Sql } from './sql.js';

const OLDEST_SERVER = 14;
const COLUMNS: Record<OwnTable['kind'], string[]> = {
  instances: ['saga_type', 'saga_id', 'state', 'upgrade_count', 'version', 'updated_at', 'ended_at'],
  locks: ['name', 'owner', 'expires_at'],
};

export interface SchemaState {
  /** 0 when there is no schema. */
  readonly version: number;
  readonly missing: OwnTable[];
  readonly faults: string[];
}

/** For each table, its columns; none if it does not exist. */
async function readColumns(sql: Sql, quoted: readonly string[]): Promise<string[][]> {
  // The catalog itself: a lookup by name can answer from a cache that has yet to hear of another session's table.
  const rows = await sql.rows<{ columns: string[] }>(
    `select array(
       select a.attname from pg_class c join pg_namespace n on n.oid = c.relnamespace join pg_attribute a on a.attrelid = c.oid
       where c.relname = btrim(t.name, '"')::name and n.nspname = any (current_schemas(false)) and a.attnum > 0) as columns
     from json_array_elements_text($1::text::json) with ordinality t (name, place) order by t.place`,
    [JSON.stringify(quoted)],
  );
  return rows.map(({ columns }) => columns);
}

async function checkServer(sql: Sql): Promise<string[]> {
  const [version, encoding, isolation] = await sql.value<[number, string, string]>(
    `json_build_array(current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'),
       current_setting('default_transaction_isolation'))`,
  );
  return [
    version < OLDEST_SERVER && `The server is PostgreSQL ${version}. Upgrade it to ${OLDEST_SERVER} or later.`,
    encoding !== 'UTF8' && `The database's encoding is ${encoding}. Use a database created with ENCODING 'UTF8'.`,
    isolation !== 'read committed' &&
      `Sessions default to ${isolation}, and Sagaline's own need read committed. Add ?options=-c%20default_transaction_isolation%3Dread%5C%20committed to the database URL.`,
  ].filter((fault) => fault !== false);
}

export async function readSchemaState({ unsplit: sql }: Sql): Promise<SchemaState> {
  const { tables } = sql;
  const own = ownTables(tables);
  const names = [engineName(tables, 'migrations'), quote(tables.deadlines), ...own.map(({ name }) => quote(name))];
  const [migrations = [], deadlines = [], ...columns] = await readColumns(sql, names);
  const [version, oldestCompatible] =
    migrations.length === 0
      ? [0, 0]
      : await sql.value<[number, number]>(
          'select json_build_array(coalesce(max(version), 0), coalesce(max(oldest_compatible), 0)) from {{migrations}}',
        );

  const faults = await checkServer(sql);
  const rename = 'Choose another name, or set saga.storage.table-prefix.';
  if (oldestCompatible > LATEST_VERSION) {
    faults.push(
      `The schema is at version ${version}, which needs a release that knows version ${oldestCompatible}; this one knows ${LATEST_VERSION}. Upgrade Sagaline.`,
    );
  }
  if (version === 0 && deadlines.length > 0) faults.push(`A table named ${tables.deadlines} exists already. ${rename}`);
  if (version > 0 && tables.instances.size > 0 && !deadlines.includes('check_at')) {
    faults.push(
      `The schema was created with another deadline table than ${tables.deadlines}. Set saga.storage.table-names.saga-deadlines back to its name.`,
    );
  }
  own.forEach(({ name, kind }, index) => {
    const found = columns[index] ?? [];
    const absent = COLUMNS[kind].find((column) => !found.includes(column));
    if (found.length > 0 && absent)
      faults.push(`The table ${name} is not one of Sagaline's: it has no column ${absent}. ${rename}`);
  });
  return { version, missing: own.filter((_, index) => columns[index]?.length === 0), faults };
}

export async function inspectSchema(sql: Sql): Promise<SchemaReport> {
  const { version, missing, faults } = await readSchemaState(sql);
  if (version >= LATEST_VERSION)
    return { missing: missing.map(({ name, kind }) => ({ what: `the table ${name}`, kind })), faults };
  const what = version === 0 ? "Sagaline's schema" : `schema version ${LATEST_VERSION} (it is at ${version})`;
  return { missing: [{ what, kind: 'engine' }], faults };
}
