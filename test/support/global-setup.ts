import type { TestProject } from 'vitest/node';
import { type Flavor, NoMysqlError, startMysql } from '../../scripts/mysql-server.js';
import { NoPostgresError, startPostgres } from '../../scripts/postgres-server.js';

declare module 'vitest' {
  interface ProvidedContext {
    server: 'postgres' | Flavor;
    /** Null when there is no server. */
    serverUrl: string | null;
  }
}

/** Gives each project one server of the kind it is named for: the one that a variable names, or its own. */
export default async function setup(project: TestProject) {
  const kind = project.name as 'postgres' | Flavor;
  const variable = kind === 'postgres' ? 'SAGALINE_TEST_DATABASE_URL' : `SAGALINE_TEST_${kind.toUpperCase()}_URL`;
  project.provide('server', kind);
  const given = process.env[variable];
  if (given) return project.provide('serverUrl', given);
  try {
    const server = await (kind === 'postgres' ? startPostgres() : startMysql(kind));
    project.provide('serverUrl', server.url);
    return () => server.stop('immediate');
  } catch (error) {
    if (!(error instanceof NoPostgresError || error instanceof NoMysqlError)) throw error;
    console.warn(`${error.message}\nSuites that need one are skipped. ${variable} can name a running one.`);
    project.provide('serverUrl', null);
  }
}
