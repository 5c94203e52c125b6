import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { appendFile, chown, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { requirePostgres } from './postgres-programs.js';
import { freePort, run, serverUser } from './programs.js';

export { NoPostgresError } from './postgres-programs.js';

export interface PostgresServer {
  /** The superuser's URL for the `postgres` database. */
  readonly url: string;
  /** Stops the server; `immediate` is a crash. Its files stay for `restart` until this process ends. */
  stop(mode?: 'fast' | 'immediate'): Promise<void>;
  /** Starts it again with the same port and data, stopping it first if it is running. */
  restart(): Promise<void>;
}

const KILL_WAIT = 10_000;

/** Kills a server with its sessions, since a new server refuses to start while one of them holds the shared memory. */
async function killServer(pid: number): Promise<void> {
  const readProc = (path: string): Promise<string> => readFile(`/proc/${path}`, 'utf8').catch(() => '');
  const ids = [String(pid), ...((await readProc(`${pid}/task/${pid}/children`)).match(/\d+/g) ?? [])];
  await run('sh', ['-c', 'kill -KILL "$@"', 'sh', ...ids]).catch(() => {});
  const giveUpAt = Date.now() + KILL_WAIT;
  for (const id of ids)
    while (/^State:\s+[^Z\s]/m.test(await readProc(`${id}/status`)) && Date.now() < giveUpAt) await sleep(20);
}

/**
 * Runs a throwaway PostgreSQL server on loopback. It stops, and its files go, when this process ends in any way.
 * Commits are not flushed to disk unless `durable`.
 */
export async function startPostgres({ durable = false }: { durable?: boolean } = {}): Promise<PostgresServer> {
  const bin = await requirePostgres();
  const user = await serverUser();
  const home = await mkdtemp(join(tmpdir(), 'sagaline-postgres-'));
  if (user) await chown(home, user.uid, user.gid);
  const [data, log, pgCtl] = [join(home, 'data'), join(home, 'log'), join(bin, 'pg_ctl')];
  const options = { ...user, cwd: home, env: { PATH: process.env.PATH, PGDATA: data, LC_ALL: 'C' } };

  // The read ends when this process does, even by SIGKILL, which no exit hook would see.
  const cleanUp = 'read _; "$0" stop --mode=immediate; rm -rf "$1"';
  spawn('sh', ['-c', cleanUp, pgCtl, home], {
    ...options,
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  }).unref();

  await run(join(bin, 'initdb'), ['--username=postgres', '--auth=trust', '--encoding=UTF8', '--no-sync'], options);
  const port = await freePort();
  const settings = {
    listen_addresses: "'127.0.0.1'",
    port,
    unix_socket_directories: "''",
    max_connections: 200,
    fsync: durable ? 'on' : 'off',
    full_page_writes: durable ? 'on' : 'off',
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key} = ${value}\n`);
  await appendFile(join(data, 'postgresql.conf'), lines.join(''));

  const pidFile = join(data, 'postmaster.pid');
  const readLog = async (): Promise<string> => (await readFile(log, 'utf8')).slice(-2000);

  async function stop(mode: 'fast' | 'immediate' = 'fast'): Promise<void> {
    if (!existsSync(pidFile)) return;
    const pid = Number.parseInt(await readFile(pidFile, 'utf8').catch(() => ''), 10);
    await run(pgCtl, ['stop', `--mode=${mode}`, ...(mode === 'immediate' ? ['--timeout=10'] : [])], options).catch(
      async (cause: unknown) => {
        const tail = await readLog();
        if (mode === 'fast') throw new Error(`PostgreSQL did not stop:\n${tail}`, { cause });
        // A crash must happen even if the server hangs on its way down.
        console.error(`PostgreSQL did not stop, and is killed:\n${tail}`);
        await killServer(pid);
        await rm(pidFile, { force: true });
      },
    );
  }

  async function restart(): Promise<void> {
    await stop();
    await run(pgCtl, ['start', '--log', log], options).catch(async (cause: unknown) => {
      throw new Error(`PostgreSQL did not start:\n${await readLog()}`, { cause });
    });
  }

  await restart();
  return { url: `postgres://postgres@127.0.0.1:${port}/postgres`, stop, restart };
}
