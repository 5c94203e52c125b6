import { onTestFinished, vi } from 'vitest';
import { createDatabase } from '../database.js';
import { awsEnvironment } from './service.js';
import { startStandIns } from './stand-ins.js';

/** An empty database and the stand-ins for the current test, with this process's SDK pointed at them. */
export async function useAws() {
  const db = await createDatabase();
  const aws = await startStandIns(db.url);
  for (const [name, value] of Object.entries(awsEnvironment(aws.endpoint.url))) vi.stubEnv(name, value);
  onTestFinished(async () => {
    await aws.close();
    vi.unstubAllEnvs();
  });
  return { ...aws, db };
}
