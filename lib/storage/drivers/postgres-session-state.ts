// What a transaction can leave on a PostgreSQL connection, and the statements that take it off again.

/** What a connection held before Sagaline used it. */
export interface SessionState {
  readonly user: string;
  readonly role: string;
  readonly settings: Readonly<Record<string, string>>;
  /** The rest is read only on a pool that others use too. */
  readonly shared?: {
    readonly customSettings: Readonly<Record<string, string | null>>;
    readonly hasLocks: boolean;
    /** For each thing that it held, the statement that would remove it. */
    readonly kept: readonly string[];
  };
}

const REMOVALS = `
  select format('close %I', name) from pg_catalog.pg_cursors where is_holdable
  union all select format('deallocate %I', name) from pg_catalog.pg_prepared_statements where from_sql
  union all select format('unlisten %I', name) from pg_catalog.pg_listening_channels() name`;

const TEMPORARY = `
  select format('drop %s if exists %s cascade', o.type, o.identity)
  from pg_catalog.pg_depend d, pg_catalog.pg_identify_object(d.classid, d.objid, 0) o
  where d.refclassid = 'pg_catalog.pg_namespace'::regclass and d.refobjid = pg_catalog.pg_my_temp_schema()
    and o.type in ('table', 'view', 'sequence', 'function', 'procedure', 'type')`;

// The server lists no custom setting, such as `app.tenant`. Those that a function sets are found in its source.
const CUSTOM_SETTINGS = `
  select json_object_agg(found[1], current_setting(found[1], true))
  from pg_catalog.pg_proc, regexp_matches(prosrc, '(?:set_config\\s*\\(\\s*''|\\mset\\s+(?:session\\s+)?)([a-z_]\\w*(?:\\.[a-z_]\\w*)+)', 'gi') found
  where oid >= 16384`;

/** Selects a `SessionState` as JSON, in the column `state`. */
export function selectState(isShared: boolean): string {
  const shared = `, 'shared', json_build_object(
    'customSettings', coalesce((${CUSTOM_SETTINGS}), '{}'),
    'hasLocks', exists (select from pg_catalog.pg_locks where pid = pg_backend_pid() and locktype = 'advisory'),
    'kept', array(${REMOVALS} union all ${TEMPORARY}))`;
  return `select json_build_object('user', session_user, 'role', current_setting('role'), 'settings', coalesce((
    select json_object_agg(name, current_setting(name)) from pg_catalog.pg_settings
    where source = 'session' and name !~ '^transaction_'), '{}')${isShared ? shared : ''})::text as state`;
}

function literal(text: string): string {
  return `E'${text.replace(/['\\]/g, '$&$&')}'`;
}

function restore(settings: Readonly<Record<string, string | null>>): string[] {
  return Object.entries(settings).map(([name, value]) =>
    value === null
      ? `case when current_setting(${literal(name)}, true) <> '' then pg_catalog.set_config(${literal(name)}, null, false) end`
      : `case when current_setting(${literal(name)}, true) is distinct from ${literal(value)} then pg_catalog.set_config(${literal(name)}, ${literal(value)}, false) end`,
  );
}

/** PL/pgSQL that removes cursors, prepared statements, channels and temporary objects, but for those in `kept`. */
function removeAllBut(kept: readonly string[]): string {
  const each = (select: string): string => `for removal in select r.sql from (${select}) r (sql)
    where r.sql <> all (array[${kept.map(literal)}]::text[]) loop execute removal; end loop;`;
  return `declare removal text; begin ${each(REMOVALS)}
    if pg_catalog.pg_my_temp_schema() <> 0 then ${each(TEMPORARY)} end if; end`;
}

export const REMOVE_ALL = removeAllBut([]);

/**
 * Statements that put a connection back as it was. With `keepsUnlisted`, custom settings that `state` does not name are left
 * as they are, since the pool may have set them.
 */
export function resetTo({ user, role, settings, shared }: SessionState, keepsUnlisted = false): string[] {
  const resetListed = `select pg_catalog.set_config(name, null, false) from pg_catalog.pg_settings
    where source = 'session' and name !~ '^transaction_' and name <> all (array[${Object.keys(settings).map(literal)}]::text[])`;
  const calls = [
    ...(shared?.hasLocks ? [] : ['pg_catalog.pg_advisory_unlock_all()']),
    ...restore({ ...settings, ...shared?.customSettings }),
  ];
  return [
    `set session authorization ${literal(user)}`,
    'set role none',
    keepsUnlisted ? resetListed : 'reset all',
    // Deallocating all would take the statements that pg has prepared for the pool's other users.
    ...(shared
      ? [`do ${literal(removeAllBut(shared.kept))}`]
      : ['close all', 'deallocate all', 'unlisten *', 'discard temp']),
    'discard sequences',
    `select ${calls}`,
    `set role ${literal(role)}`,
  ];
}

// With `true` as its last argument, a setting ends with the transaction.
const SETS_CUSTOM =
  /\b(?:re)?set\s+(?:session\s+)?"?\w+"?\."?\w|\bset_config"?\s*\((?!(?:[^()]|\([^()]*\))*,\s*true\s*\))/i;

/** A custom setting can be emptied, but only a new connection is without it. */
export function maySetCustom(sql: string): boolean {
  return SETS_CUSTOM.test(sql);
}
