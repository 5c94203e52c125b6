import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../../scripts/postgres-server.js';
import { createDatabase, describePostgres } from './database.js';

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

describePostgres('the test server', () => {
  it('gives each caller an empty database of its own', async () => {
    const [first, second] = [await createDatabase(), await createDatabase()];
    await (await first.client()).query('create table notes ()');

    expect(await first.query("select to_regclass('notes') as found")).toEqual([{ found: 'notes' }]);
    expect(await second.query("select to_regclass('notes') as found")).toEqual([{ found: null }]);
  });

  it('comes back on the same port with its data', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    await query(server.url, 'create table notes as select 7 as n');

    await server.stop('immediate');
    await expect(query(server.url, 'select')).rejects.toThrow('ECONNREFUSED');
    await server.restart();

    expect(await query(server.url, 'select n from notes')).toEqual([{ n: 7 }]);
  });

  it('crashes and comes back even if it hangs, with a session at work', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    await query(server.url, 'create table notes as select 7 as n');
    const busy = new pg.Client(server.url).on('error', () => {});
    await busy.connect();
    const [{ file }] = (await busy.query("select pg_read_file('postmaster.pid') as file")).rows;
    const endless = busy.query('do $$ begin loop end loop; end $$').catch((error) => error);
    await expect.poll(() => query(server.url, "select from pg_stat_activity where query like 'do %'")).toHaveLength(1);
    process.kill(Number.parseInt(file, 10), 'SIGSTOP');

    await server.stop('immediate');
    await server.restart();

    expect(await endless).toBeInstanceOf(Error);
    expect(await query(server.url, 'select n from notes')).toEqual([{ n: 7 }]);
  });

  it('stops and removes its files when the process that started it is killed', async () => {
    const script = `const { startPostgres } = await import('./scripts/postgres-server.ts');
      console.log((await startPostgres()).url); process.stdin.resume();`;
    const parent = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script]);
    const url = String(await once(parent.stdout, 'data')).trim();
    const [{ data_directory: directory }] = await query(url, 'show data_directory');

    parent.kill('SIGKILL');

    await expect.poll(() => existsSync(directory)).toBe(false);
    await expect(query(url, 'select')).rejects.toThrow('ECONNREFUSED');
  });
});
