import { commitRows } from '../commit-rows.js';
import type { Commit } from '../port/consumers.js';
import type { Sql } from './sql.js';

export function commitPage(sql: Sql, commit: Commit): Promise<void> {
  const { changes, quieted, by, withInstances, ...guards } = commit;
  const { deadlineLocks } = sql.tables;
  return sql.call('commit_page', {
    ...guards,
    lease: by === 'deadlines' && deadlineLocks ? { table: deadlineLocks.toLowerCase(), name: commit.sagaType } : null,
    ...commitRows(commit),
  });
}
