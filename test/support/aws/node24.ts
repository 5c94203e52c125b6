import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const HOME = fileURLToPath(new URL('../../../.cache/node24', import.meta.url));

/** The path of a Node 24, as Lambda runs. Under another version, one is installed from npm into .cache. */
export function node24(): string {
  if (process.versions.node.startsWith('24.')) return process.execPath;
  const binary = join(HOME, 'node_modules/node/bin/node');
  if (existsSync(binary)) return binary;
  // Installed aside, since two test files may get here at once.
  mkdirSync(dirname(HOME), { recursive: true });
  const draft = mkdtempSync(`${HOME}-`);
  execFileSync('npm', ['install', '--prefix', draft, '--no-audit', '--no-fund', 'node@24'], { stdio: 'pipe' });
  if (existsSync(binary)) rmSync(draft, { recursive: true });
  else renameSync(draft, HOME);
  return binary;
}
