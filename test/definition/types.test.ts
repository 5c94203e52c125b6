import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

const folder = 'test/definition/types';

it('makes each mistake a compile error on its own line, and compiles the rest', () => {
  const expected = readFileSync(`${folder}/mistakes.ts`, 'utf8')
    .split('\n')
    .flatMap((line, index) => {
      const text = /; \/\/ error: (.+)$/.exec(line)?.[1];
      return text ? [{ place: `${folder}/mistakes.ts(${index + 1}`, text }] : [];
    });

  const { stdout } = spawnSync('node_modules/.bin/tsc', ['--project', folder, '--pretty', 'false'], {
    encoding: 'utf8',
  });

  const errors = stdout.split(/\n(?=\S)/);
  expect(errors.map((error) => error.split(',')[0])).toEqual(expected.map(({ place }) => place));
  for (const [index, { text }] of expected.entries()) expect(errors[index]).toContain(text);
});
