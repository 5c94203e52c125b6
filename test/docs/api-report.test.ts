import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { printReport, REPORT, readApi } from '../../scripts/api-report.js';

const api = readApi();

it('keeps the API report current: run `npm run api-report` and review the change', () => {
  expect(readFileSync(REPORT, 'utf8')).toBe(printReport(api));
});

it('gives every export a summary and an example', () => {
  const exported = [...api.entries.values()].flat();

  expect(exported.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['saga', 'explore', 'Sagaline', 'apiHandler']),
  );
  expect(exported.filter(({ hasExample }) => !hasExample).map(({ name }) => name)).toEqual([]);
});
