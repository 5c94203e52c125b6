import { ownTables } from '../schema.js';
import type { Tables } from '../tables.js';
import { h2, hsqldb, sqlserver } from './sql.generated.js';

const EMBEDDED = 'For tests and local work, the embedded database plays the part that H2 and HSQLDB play on the JVM.';

const TEMPLATES = {
  sqlserver: {
    title: 'SQL Server',
    files: sqlserver,
    quotes: '[]',
    note: 'This template has never been run on SQL Server.',
  },
  h2: { title: 'H2', files: h2, quotes: '""', note: EMBEDDED },
  hsqldb: { title: 'HSQLDB', files: hsqldb, quotes: '""', note: EMBEDDED },
};

/** The instance, deadline and deadline-lock tables, for a database that the engine does not run on. */
export function templateScript(dialect: keyof typeof TEMPLATES, tables: Tables): string {
  const { title, files, quotes, note } = TEMPLATES[dialect];
  const heading = [
    `Sagaline does not run on ${title}. These are its instance, deadline and deadline-lock tables,`,
    'for your own migrations or a port of your own.',
    note,
  ];
  // Upper case, so that the name also works unquoted; quoted, so that a reserved word works too.
  const creates = [...ownTables(tables), { name: tables.deadlines, kind: 'deadlines' } as const].map(({ name, kind }) =>
    files[kind].replace(
      /\{\{table(\w*)\}\}/g,
      (_match, suffix: string) => quotes[0] + name.toUpperCase() + suffix + quotes[1],
    ),
  );
  return [heading.map((line) => `-- ${line}\n`).join(''), ...creates].join('\n');
}
