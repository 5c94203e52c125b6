import { execFile } from 'node:child_process';
import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createFolder } from './cli.js';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));

// What `npm test` sets would point a nested npm at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(SAGALINE_|GIT_|npm_(config_local_prefix|package_|lifecycle_))/.test(name),
  ),
);

export async function run(cwd, program, ...args) {
  return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;
}

/** The sources without anything built, so that packing does not rebuild what other tests are running. */
export async function copySources() {
  const copy = createFolder();
  const files = (await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file));
  return copy;
}

/** Gives the tarball's path. */
export async function pack(copy) {
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  return join(copy, (await run(copy, 'npm', 'pack')).trim().split('\n').at(-1));
}
