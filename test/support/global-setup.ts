import type { TestProject } from 'vitest/node';
import { NoPostgresError, startPostgres } from '../../scripts/postgres-server.js';

declare module 'vitest' {
  interface ProvidedContext {
    /** Null when there is no server. */
    postgresUrl: string | null;
  }
}

/** Gives the whole run one PostgreSQL server: the one in SAGALINE_TEST_DATABASE_URL, or its own. */
export default async function setup(project: TestProject) {
  const given = process.env.SAGALINE_TEST_DATABASE_URL;
  if (given) return project.provide('postgresUrl', given);
  try {
    const server = await startPostgres();
    project.provide('postgresUrl', server.url);
    return () => server.stop('immediate');
  } catch (error) {
    if (!(error instanceof NoPostgresError)) throw error;
    console.warn(
      `${error.message}\nSuites that need one are skipped. SAGALINE_TEST_DATABASE_URL can name a running one.`,
    );
    project.provide('postgresUrl', null);
  }
}
