import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { describeError, SagalineError } from '../../definition/errors.js';
import { printResult } from '../output.js';
import type { Flags } from '../target.js';
import { action } from './action.js';

interface Manifest {
  readonly version: string;
  readonly files: readonly string[];
  readonly devDependencies: Readonly<Record<string, string>>;
}

const TOOLS = ['@types/node', 'aws-cdk', 'aws-cdk-lib', 'constructs', 'tsx', 'typescript', 'vitest'];

const TSCONFIG = {
  compilerOptions: {
    target: 'es2023',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
  exclude: ['node_modules', 'cdk.out'],
};

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** The files that npm, or a tool run on Sagaline's own source, would take for its own if the template held them. */
function generatedFiles({ devDependencies: versions }: Manifest, tarball: string): Record<string, string> {
  return {
    '.gitignore': 'node_modules\n.sagaline\ncdk.out\n',
    'tsconfig.json': json(TSCONFIG),
    'package.json': json({
      private: true,
      type: 'module',
      scripts: { dev: 'sagaline dev --events events.jsonl', test: 'tsc && vitest run' },
      dependencies: { sagaline: `file:${tarball}`, zod: versions.zod },
      devDependencies: Object.fromEntries(TOOLS.map((name) => [name, versions[name]])),
    }),
  };
}

async function init(flags: Flags, directory: string): Promise<void> {
  const root = dirname(createRequire(import.meta.url).resolve('sagaline/package.json'));
  const manifest: Manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const template = join(root, 'template');
  const tarball = `vendor/sagaline-${manifest.version}.tgz`;
  const generated = generatedFiles(manifest, tarball);
  const files = [...readdirSync(template), ...Object.keys(generated), tarball].sort();

  const taken = files.filter((file) => existsSync(join(directory, file)));
  if (taken.length > 0) {
    throw new SagalineError(
      'invalid-input',
      `${JSON.stringify(directory)} already has ${taken.join(', ')}, and init replaces nothing. Name a new folder.`,
    );
  }
  try {
    mkdirSync(join(directory, dirname(tarball)), { recursive: true });
  } catch (error) {
    throw new SagalineError('invalid-input', `The folder cannot be made (${describeError(error)}). Name another.`);
  }

  // No registry has this package, and the tarball or git URL that it came from may be out of others' reach.
  const { create } = await import('tar');
  const packed = ['package.json', 'README.md', 'LICENSE', ...manifest.files];
  await create({ cwd: root, file: join(directory, tarball), prefix: 'package', gzip: true, portable: true }, packed);
  cpSync(template, directory, { recursive: true });
  for (const [file, text] of Object.entries(generated)) writeFileSync(join(directory, file), text);

  await printResult(flags, { directory, files }, () => [
    `Made a project in ${JSON.stringify(directory)}. In that folder, run:`,
    '  npm install',
    '  npm test',
    '  npm run dev',
  ]);
}

export function addInit(program: Command): void {
  program
    .command('init <dir>')
    .description('make a small project: an app, a test, events and a CDK stack')
    .action(action(init));
}
