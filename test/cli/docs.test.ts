import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { program } from '../../lib/cli/program.js';
import { parseInput } from '../../lib/control/control.js';
import { PUBLISH, ROUTES } from '../../lib/control/routes.js';
import { Fate } from '../../lib/control/schemas.js';

const read = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');
const withChildren = (command) => [command, ...command.commands.flatMap(withChildren)];

it('documents every route with its fields, and every fate', () => {
  const page = read('api');

  for (const { method, path, input } of [...Object.values(ROUTES), PUBLISH]) {
    const row = page.split('\n').find((line) => line.startsWith(`| \`${method} ${path}\``));
    const fields = Object.keys(input.shape).filter((name) => !['type', 'after', 'limit'].includes(name));
    expect(row?.split('|')[2].match(/\w+/g) ?? [], path).toEqual(fields);
    expect(row, path).toBeDefined();
  }
  for (const fate of Fate.shape.fate.options) expect(page).toContain(`\`${fate}\``);
  expect(parseInput('retry', { type: 'transfer', ...JSON.parse(/--json '(.*)'/.exec(page)[1]) }).dryRun).toBe(true);
});

it('documents every command and option', () => {
  const page = read('cli');

  for (const command of withChildren(program())) {
    expect(page).toMatch(new RegExp(`\`(commands |settings )?${command.name()}[ \`]`));
    for (const { long } of command.options) if (long !== '--version') expect(page).toContain(long);
  }
});

it('has only commands in the runbook that the CLI takes', () => {
  const lines = read('runbook').match(/(?<=^sagaline |`sagaline )[^`#\n]+/gm);
  expect(lines.length).toBeGreaterThan(15);

  for (const line of lines) {
    const root = program();
    for (const command of withChildren(root).slice(1)) command.action(() => {});
    expect(() => root.parse(line.match(/"[^"]*"|\S+/g), { from: 'user' }), line).not.toThrow();
  }
});
