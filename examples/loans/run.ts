// Runs the loan log through the command line and checks the figures: npm run loans -- FILE [--database URL]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { createGunzip } from 'node:zlib';
import { program } from 'commander';
import { connect } from 'sagaline';
import app, { type Loan, lettersOf } from './sagaline.app.js';

const EXPECTED = {
  declined: 7635,
  'declined, amount': 93_078_508,
  cancelled: 2807,
  'cancelled, amount': 42_561_922,
  activated: 2246,
  'activated, amount': 35_290_338,
  'still active': 399,
  'commands handled': 7030,
  'applications with one': 5015,
};
type Figures = typeof EXPECTED;

const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Runs a `sagaline` command and gives what it printed. */
async function sagaline(database: string, args: string[]): Promise<string> {
  const child = spawn(
    process.execPath,
    [beside('../../dist/lib/cli/main.js'), ...args, '--app', beside('sagaline.app.ts')],
    {
      env: { ...process.env, SAGALINE_DATABASE_URL: database },
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (code !== 0) throw new Error(`sagaline ${args[0]} exited with ${code}.`);
  return output;
}

/** Unpacks to a file, since the reader of a pipe would take a log that breaks off for a whole one. */
async function unpack(file: string, folder: string): Promise<string> {
  if (!file.endsWith('.gz')) return file;
  const unpacked = join(folder, basename(file, '.gz'));
  await pipeline(createReadStream(file), createGunzip(), createWriteStream(unpacked));
  return unpacked;
}

async function count(database: string): Promise<Figures> {
  const listing = await sagaline(database, ['instances', 'loan', '--all', '--json']);
  const { items }: { items: { id: string; state: Loan }[] } = JSON.parse(listing);
  const figures = Object.fromEntries(Object.keys(EXPECTED).map((name) => [name, 0])) as Figures;
  const loans = await connect(app, { database });
  try {
    for (const { id, state } of items) {
      figures[state.outcome ?? 'still active']++;
      if (state.outcome) figures[`${state.outcome}, amount`] += state.amount;
      const letters = await loans.readStream(lettersOf(id));
      figures['commands handled'] += letters.length;
      if (letters.length > 0) figures['applications with one']++;
    }
  } finally {
    await loans.close();
  }
  return figures;
}

async function run(file: string, database: string): Promise<void> {
  process.stdout.write(await sagaline(database, ['publish', file]));
  process.stdout.write(await sagaline(database, ['run', '--until-idle']));
  const found = await count(database);
  const names = Object.keys(EXPECTED) as (keyof Figures)[];
  console.table(Object.fromEntries(names.map((name) => [name, { found: found[name], expected: EXPECTED[name] }])));
  if (names.some((name) => found[name] !== EXPECTED[name]))
    throw new Error('The figures differ from the expected ones.');
  console.log('The figures are as expected.');
}

await program
  .name('npm run loans --')
  .argument('<file>', 'the log as an events file, plain or .gz')
  .option('--database <url>', 'an empty database (default: a throwaway embedded one)')
  .action(async (file: string, { database }: { database?: string }) => {
    // npm runs scripts in the package's folder, not where the user is.
    process.chdir(process.env.INIT_CWD ?? '.');
    const folder = await mkdtemp(join(tmpdir(), 'sagaline-loans-'));
    try {
      await run(await unpack(resolve(file), folder), database ?? `embedded:${join(folder, 'database')}`);
    } catch (error) {
      console.error((error as Error).message);
      process.exitCode = 1;
    } finally {
      await rm(folder, { recursive: true });
    }
  })
  .parseAsync();
