import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SCHEMA_SCRIPTS } from '../../lib/storage/schema-script.js';
import { findDirectoryOf, jarOf, run } from '../../scripts/programs.js';

const tables = {
  prefix: 'APP_',
  deadlines: 'APP_SAGA_DEADLINES',
  deadlineLocks: 'APP_SAGA_DEADLINE_LOCKS',
  instances: new Map([
    ['a', 'APP_SAGA_INSTANCES'],
    ['b', 'APP_SAGA_INSTANCES'],
    ['c', 'Order'],
  ]),
};

const hasEngines = findDirectoryOf('java') && ['h2', 'hsqldb'].map(jarOf).every(existsSync);

/** Runs statements on an engine in memory, and gives how many rows each changed. */
async function runOn(engine: string, statements: string[]) {
  const folder = await mkdtemp(join(tmpdir(), 'sagaline-template-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'script'), statements.join('\0'));
  const args = ['-XX:TieredStopAtLevel=1', '-cp', jarOf(engine), 'test/mysql/RunStatements.java'];
  const { stdout } = await run('java', [...args, `jdbc:${engine}:mem:test`, join(folder, 'script')]);
  return stdout.trim().split('\n').map(Number);
}

describe.skipIf(!hasEngines)('the templates, on the real engines', () => {
  it.each(['h2', 'hsqldb'])('%s takes an insert, an update guarded by its version and a delete', async (engine) => {
    const creates = SCHEMA_SCRIPTS[engine](tables).split(/;\n/).slice(0, -1);
    const insert = (table, id) => `insert into ${table} values ('a', '${id}', '{}', 0, 7, current_timestamp, null)`;
    const update = `update APP_SAGA_INSTANCES set state = '{"n":1}', version = 8 where saga_type = 'a' and saga_id = 'k' and version = 7`;
    const steps = [
      ...['k', 'K', 'k '].map((id) => [insert('app_saga_instances', id), 1]),
      [insert('"ORDER"', 'k'), 1],
      [update, 1],
      [update, 0],
      [`delete from APP_SAGA_INSTANCES where saga_type = 'a' and saga_id = 'k'`, 1],
      [
        `insert into APP_SAGA_DEADLINES (saga_type, saga_id, name, "KEY", id, "PARTITION", data, metadata, scheduled_at, due_at)
         values ('a', 'k', 'timeout', '', 'd', 3, 'null', '{}', current_timestamp, current_timestamp)`,
        1,
      ],
      [`insert into APP_SAGA_DEADLINE_LOCKS values ('a', 'worker', current_timestamp)`, 1],
    ];

    const counts = await runOn(engine, [...creates, ...steps.map(([sql]) => sql)]);

    expect(counts.slice(creates.length)).toEqual(steps.map(([, count]) => count));
  });
});

it.each(['sqlserver', 'h2', 'hsqldb'])('the %s template says that the engine does not run there', (dialect) => {
  const script = SCHEMA_SCRIPTS[dialect]({ ...tables, deadlineLocks: null });
  expect(script).toMatch(/^-- Sagaline does not run on /);
  expect(script.includes('never been run')).toBe(dialect === 'sqlserver');
  expect(script.match(/(?<=create table .)\w+/g)).toEqual(['APP_SAGA_INSTANCES', 'ORDER', 'APP_SAGA_DEADLINES']);
});
