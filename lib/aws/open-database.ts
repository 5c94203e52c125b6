import type { DatabaseOption } from '../storage/drivers/open-driver.js';
import type { Deployment } from './deployment.js';

export interface DeployedDatabase {
  readonly database: DatabaseOption;
  /** Ends what the engine leaves open. */
  end(): Promise<void>;
}

/** Loads pg and Secrets Manager only for a deployment that uses them. */
export async function openDatabase({ database }: Deployment): Promise<DeployedDatabase> {
  if (typeof database === 'string') return { database, end: async () => {} };
  const pool = await (await import('./pg-pool.js')).openPool(database);
  return { database: pool, end: () => pool.end() };
}
