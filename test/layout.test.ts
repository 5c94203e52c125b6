import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

// A folder may import from itself and from any lower layer.
const LAYERS = [
  ['lib/definition'],
  ['lib/settings'],
  ['lib/delivery'],
  ['lib/storage'],
  ['lib/runtime'],
  ['lib/control', 'lib/testing'],
  ['lib/aws'],
  ['lib/connect'],
  ['lib/index'],
  ['lib/cli', 'functions', 'cdk'],
];

const folderOf = (path) => LAYERS.flat().find((folder) => path.startsWith(folder));
const layerOf = (path) => LAYERS.findIndex((folders) => folders.includes(folderOf(path)));

const sources = ['lib', 'functions', 'cdk']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((name) => join(root, name)))
  .filter((path) => /\.tsx?$/.test(path) && !path.endsWith('.generated.ts'))
  .map((path) => {
    const text = readFileSync(path, 'utf8').replace(/\/\*\*[\s\S]*?\*\//g, '');
    return {
      path,
      text,
      imports: [...text.matchAll(/(?:^import [^;]*?from |^export [^;]*?from |import\()'([^']+)'/gm)].map(
        (match) => match[1],
      ),
    };
  });

it('imports run one way', () => {
  const upward = sources.flatMap(({ path, imports }) =>
    imports
      .filter((name) => name.startsWith('.'))
      .map((name) => join(dirname(path), name))
      .filter((target) => folderOf(target) !== folderOf(path) && layerOf(target) >= layerOf(path))
      .map((target) => `${path} -> ${target}`),
  );
  expect(sources.filter(({ path }) => layerOf(path) < 0)).toEqual([]);
  expect(upward).toEqual([]);
});

it('the delivery core has no I/O, clock or randomness', () => {
  const core = sources.filter(({ path }) => path.startsWith('lib/delivery'));
  const packages = new Set(
    core.flatMap(({ imports }) => imports.filter((name) => !name.startsWith('.') && !name.startsWith('zod'))),
  );
  expect([...packages]).toEqual(['node:util']);
  expect(
    core.filter(({ text }) =>
      /Date\.now|new Date\(\)|performance\.|setTimeout|Math\.random|process\./.test(text.replace(/\/\/.*/g, '')),
    ),
  ).toEqual([]);
});

it('only drivers load a database client', () => {
  const loaders = sources.filter(
    ({ path, text }) =>
      !path.startsWith('lib/storage/drivers') &&
      /^import (?!type)[^;]*from '(pg|mysql2|@electric-sql|@aws-sdk\/client-rds-data)\b/m.test(text),
  );
  expect(loaders.map(({ path }) => path)).toEqual([]);
});
