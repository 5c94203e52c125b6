import { type ChildProcess, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

/** The built CLI: run `npm run build` first. */
export const CLI = fileURLToPath(new URL('../../dist/lib/cli/main.js', import.meta.url));

export interface CliOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  readonly stdin?: string | Buffer;
}

export interface CliResult {
  /** Null when a signal ended it. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunningCli {
  readonly process: ChildProcess;
  /** What it has written so far. */
  readonly output: { stdout: string; stderr: string };
  readonly exited: Promise<CliResult>;
  /** Waits for the API of `dev`, `dashboard` or `run --port`. */
  url(): Promise<string>;
  stop(signal?: NodeJS.Signals): Promise<CliResult>;
}

/** An empty folder that is removed when the test finishes. */
export function createFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'sagaline-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts the CLI as a real process, which is killed when the test finishes. */
export function startCli(args: string[], { cwd, env, stdin }: CliOptions = {}, nodeFlags: string[] = []): RunningCli {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('SAGALINE_'));
  const child = spawn(process.execPath, [...nodeFlags, CLI, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  // It may exit before it has read its input.
  child.stdin.on('error', () => {}).end(stdin);
  const exited = new Promise<CliResult>((resolve) => child.on('close', (code) => resolve({ code, ...output })));
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return exited;
  };
  let isClosed = false;
  child.on('close', () => {
    isClosed = true;
  });
  // The whole group: `dev` has children, and they share its pipes.
  onTestFinished(async () => {
    try {
      if (!isClosed) process.kill(-(child.pid as number), 'SIGKILL');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
    await exited;
  });

  async function url() {
    const find = () => /http:\/\/[^\s"]+/.exec(output.stdout)?.[0];
    await expect.poll(() => find() ?? child.exitCode, { timeout: 60_000 }).not.toBeNull();
    return find() ?? expect.unreachable(`It exited with ${child.exitCode}: ${output.stderr}`);
  }
  return { process: child, output, exited, url, stop };
}

export function runCli(args: string[], options?: CliOptions): Promise<CliResult> {
  // A short command ends before optimised code pays for its making.
  return startCli(args, options, ['--no-opt']).exited;
}

/** Runs a command with --json, expects it to succeed, and gives what it printed. */
export async function runCliJson(args: string[], options?: CliOptions) {
  const { code, stdout, stderr } = await runCli(['--json', ...args], options);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}
