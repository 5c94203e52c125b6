import { expect, it } from 'vitest';
import { run } from '../../scripts/programs.js';
import { createAppDatabase, describePostgres } from '../support/database.js';

describePostgres('a worker with a 256 MB heap', () => {
  it.each([
    ['large states', 500],
    ['many types', 50 * 24],
  ])('finishes %s', { timeout: 180_000 }, async (kind, steps) => {
    const db = await createAppDatabase();
    const flags = ['--max-old-space-size=256', '--import', 'tsx'];

    await run(process.execPath, [...flags, 'test/processes/small-heap.ts', JSON.stringify({ database: db.url, kind })]);

    expect(await db.query('select 1 from sagaline_history')).toHaveLength(steps);
  });
});
