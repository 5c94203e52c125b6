import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { Pool } from 'pg';
import * as z from 'zod';
import { describeError, SagalineError, StartupError } from '../definition/errors.js';
import { createPool } from '../storage/drivers/pg.js';
import type { PgTarget } from './deployment.js';

const CALL_TIMEOUT = 5000;
const Login = z.object({ username: z.string(), password: z.string() });

async function readLogin(client: SecretsManagerClient, secret: string): Promise<z.infer<typeof Login>> {
  const { SecretString = '' } = await client
    .send(new GetSecretValueCommand({ SecretId: secret }), { abortSignal: AbortSignal.timeout(CALL_TIMEOUT) })
    .catch((error: unknown) => {
      const message = `The database's secret cannot be read: ${describeError(error)}. Check that the VPC has a way to Secrets Manager.`;
      throw new SagalineError('database-unavailable', message, { cause: error });
    });
  try {
    return Login.parse(JSON.parse(SecretString));
  } catch {
    // The parser's own message would quote the secret.
    throw new StartupError([`The secret ${secret} must be JSON with "username" and "password".`]);
  }
}

export async function openPool({ host, port, name, secret }: PgTarget): Promise<Pool> {
  const client = new SecretsManagerClient();
  return createPool({
    host,
    port: Number(port),
    database: name,
    user: (await readLogin(client, secret)).username,
    // Read for each new connection, so that a rotated password needs no restart.
    password: async () => (await readLogin(client, secret)).password,
    ssl: true,
    // A frozen function's timers stall, and a closed connection would cost a call to Secrets Manager.
    idleTimeoutMillis: 0,
  });
}
