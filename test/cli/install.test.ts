import { execFile } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { jsonLines, on } from '../control/rig.js';
import { createFolder } from '../support/cli.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));

// What `npm test` sets would point a nested npm at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(SAGALINE_|GIT_|npm_(config_local_prefix|package_|lifecycle_))/.test(name),
  ),
);

async function run(cwd, program, ...args) {
  return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;
}

/** The sources without anything built, so that packing does not rebuild what other tests are running. */
async function copySources() {
  const copy = createFolder();
  const files = (await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file));
  return copy;
}

const SOURCES = {
  async 'npm pack'(copy) {
    symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
    return join(copy, (await run(copy, 'npm', 'pack')).trim().split('\n').at(-1));
  },
  async 'a git+file: URL'(copy) {
    await run(copy, 'git', 'init', '--quiet');
    await run(copy, 'git', 'add', '.');
    await run(
      copy,
      'git',
      '-c',
      'user.name=test',
      '-c',
      'user.email=test@example.com',
      'commit',
      '--quiet',
      '--no-gpg-sign',
      '-m',
      'Copy',
    );
    return `git+${pathToFileURL(copy)}`;
  },
};

it.each(Object.keys(SOURCES))(
  'runs a TypeScript app in an empty folder, installed from %s',
  async (source) => {
    const folder = createFolder();
    await run(
      folder,
      'npm',
      'install',
      '--prefix',
      folder,
      '--prefer-offline',
      '--no-audit',
      '--no-fund',
      await SOURCES[source](await copySources()),
    );
    writeFileSync(join(folder, 'sagaline.app.ts'), readFileSync(join(ROOT, 'test/control/shop.app.ts')));
    writeFileSync(
      join(folder, 'events.jsonl'),
      jsonLines([on('Placed', 'a', 'placed'), on('Paid', 'a', 'paid', { end: true })]),
    );
    const sagaline = (...args) =>
      run(folder, join(folder, 'node_modules/.bin/sagaline'), '--database', 'embedded:db', ...args);

    await sagaline('publish', 'events.jsonl');
    await sagaline('run', '--until-idle');

    expect(JSON.parse(await sagaline('show', 'order', 'a', '--json')).state.notes).toEqual(['placed', 'paid']);
  },
  300_000,
);
