import { readFile } from 'node:fs/promises';
import { program } from 'commander';
import { formatNumber, type Report, type RunResult } from './harness/report.js';

const [WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT] = [720, 140, 500, 24];
const DEFAULTS = ['end-to-end', 'apply'];

function text(x: number, row: number, content: string, attributes = ''): string {
  const escaped = content.replace(/[<&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return `<text x="${x}" y="${row * ROW_HEIGHT + 16}"${attributes}>${escaped}</text>`;
}

function bar({ name, rate = 0 }: RunResult, row: number, longest: number): string[] {
  const system = name.slice(name.indexOf('/') + 1);
  const width = Math.max(1, Math.round((rate / longest) * BAR_WIDTH));
  const fill = system.startsWith('sagaline') ? '#2563eb' : '#9ca3af';
  return [
    text(LABEL_WIDTH - 8, row, system, ' text-anchor="end"'),
    `<rect x="${LABEL_WIDTH}" y="${row * ROW_HEIGHT + 3}" width="${width}" height="18" fill="${fill}"/>`,
    text(LABEL_WIDTH + width + 6, row, formatNumber(rate)),
  ];
}

program
  .name('npx tsx bench/plot.ts')
  .description('Prints an SVG bar plot of the rates in a file that "npm run bench -- --json FILE" wrote.')
  .argument('<file>')
  .argument('[scenarios...]', 'which to draw', DEFAULTS)
  .parse();

const [file, names] = program.processedArgs as [string, string[]];
const report: Report = await readFile(file, 'utf8')
  .then(JSON.parse)
  .catch(({ message }) => program.error(`${file} cannot be read: ${message}`));
const groups = names.map((name) => {
  const { about, runs = [] } = report.scenarios?.find((scenario) => scenario.name === name) ?? {};
  const rated = runs.filter(({ rate }) => rate).sort((a, b) => Number(b.rate) - Number(a.rate));
  return rated.length > 0 ? { name, about, rated } : program.error(`${file} has no rates for the scenario "${name}".`);
});

const shapes = [text(8, 0, `Events per second, median of ${report.rounds}`, ' font-weight="bold"')];
let row = 1;
for (const { name, about, rated } of groups) {
  shapes.push(text(8, row + 0.5, `${name}: ${about}`));
  // Each scenario has a linear scale of its own, from zero.
  shapes.push(...rated.flatMap((run, index) => bar(run, row + 1.5 + index, Number(rated[0]?.rate))));
  row += 1.5 + rated.length;
}

const height = (row + 0.5) * ROW_HEIGHT;
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13">
<title>Events per second</title>
<rect width="100%" height="100%" fill="#fff"/>
${shapes.join('\n')}
</svg>`);
