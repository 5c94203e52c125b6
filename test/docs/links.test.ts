import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';

const pages = execFileSync('git', ['ls-files', '*.md'], { encoding: 'utf8' }).trim().split('\n');
const prose = (page) => readFileSync(page, 'utf8').replace(/^ *```.*?^ *```/gms, '');

/** As GitHub makes them of headings. */
const anchorsOf = (page) =>
  (prose(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));

it('has a file and a heading for every link', () => {
  const broken = pages
    .flatMap(linksOf)
    .filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)));

  expect(broken).toEqual([]);
});

it('links every page of the manual from the README', () => {
  const manual = pages.filter((page) => page.startsWith('docs/'));

  expect(linksOf('README.md').map(({ file }) => file)).toEqual(expect.arrayContaining(manual));
  expect(manual.length).toBeGreaterThan(20);
});
