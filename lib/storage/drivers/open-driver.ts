import type { Pool } from 'pg';
import { StartupError } from '../../definition/errors.js';
import { findDataApiFault } from './data-api-url.js';
import type { Driver } from './driver.js';

/** A database URL, or a `pg.Pool`. */
export type DatabaseOption = string | Pool;

const FORMS =
  'Use postgres://USER:PASSWORD@HOST:PORT/NAME, data-api:?cluster=ARN&secret=ARN&database=NAME or embedded:DIR';

// No message repeats the URL, which may hold a password.
function findFault(database: DatabaseOption): string | undefined {
  if (!database) return `No database was given. ${FORMS}.`;
  if (typeof database !== 'string') {
    return 'totalCount' in Object(database)
      ? undefined
      : 'The database must be a URL or a pg.Pool, not a single client.';
  }
  if (database.startsWith('embedded:')) {
    return database === 'embedded:' ? 'The embedded database needs a directory, as in embedded:.sagaline.' : undefined;
  }
  if (database.startsWith('data-api:')) return findDataApiFault(database);
  if (!/^postgres(ql)?:\/\//.test(database))
    return `The database URL is not of a kind that Sagaline can open. ${FORMS}.`;
  // A socket's URL has a user but no host.
  if (URL.canParse(database.replace('@/', '@localhost/'))) return undefined;
  return `The database URL is malformed. ${FORMS}, and percent-encode any of "@:/?#" in the password.`;
}

export function checkDatabaseOption(database: DatabaseOption): string[] {
  const fault = findFault(database);
  return fault ? [fault] : [];
}

/** Loads only the driver that the URL asks for. */
export async function openDriver(database: DatabaseOption): Promise<Driver> {
  const fault = findFault(database);
  if (fault) throw new StartupError([fault]);
  if (typeof database === 'string' && database.startsWith('embedded:')) {
    return (await import('./embedded.js')).openEmbedded(database.slice('embedded:'.length));
  }
  if (typeof database === 'string' && database.startsWith('data-api:')) {
    return (await import('./data-api.js')).openDataApi(database);
  }
  return (await import('./pg.js')).openPg(database);
}
