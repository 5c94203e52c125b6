import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { TestProject } from 'vitest/node';
import { type Flavor, NoMysqlError, startMysql } from '../../scripts/mysql-server.js';
import { NoPostgresError, startPostgres } from '../../scripts/postgres-server.js';

declare module 'vitest' {
  interface ProvidedContext {
    server: 'postgres' | Flavor;
    /** Null when there is no server. */
    serverUrl: string | null;
    /** The name for this run's migrated PostgreSQL database, which tests copy. */
    template: string;
  }
}

async function dropDatabase(serverUrl: string, name: string) {
  const client = new pg.Client(serverUrl);
  await client.connect();
  await client.query(`drop database if exists ${name}`).finally(() => client.end());
}

/** Gives each project one server of the kind it is named for: the one that a variable names, or its own. */
export default async function setup(project: TestProject) {
  const kind = project.name as 'postgres' | Flavor;
  const variable = kind === 'postgres' ? 'SAGALINE_TEST_DATABASE_URL' : `SAGALINE_TEST_${kind.toUpperCase()}_URL`;
  project.provide('server', kind);
  const given = process.env[variable];
  const template = `sagaline_template_${randomUUID().replaceAll('-', '')}`;
  project.provide('template', template);
  if (given) {
    project.provide('serverUrl', given);
    return kind === 'postgres' ? () => dropDatabase(given, template) : undefined;
  }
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
