import { setTimeout as sleep } from 'node:timers/promises';
import { App, Stack } from 'aws-cdk-lib';
import pg from 'pg';
import { Sagaline, type SagalineProps } from '../../cdk/index.js';
import { startPostgres } from '../../scripts/postgres-server.js';
import { Rehearsal } from '../../test/support/aws/rehearsal.js';

const PATIENCE = 300_000;

export async function until(condition: () => Promise<boolean>): Promise<void> {
  for (const start = performance.now(); !(await condition()); await sleep(100))
    if (performance.now() - start > PATIENCE) throw new Error(`This never came true: ${condition}`);
}

/** A stack, rehearsed at normal speed on a server of its own. */
export async function deploy(outdir: string, props: SagalineProps) {
  const cdk = new App({ outdir });
  new Sagaline(new Stack(cdk, 'Bank'), 'Sagas', props);
  const cdkOut = cdk.synth().directory;
  const server = await startPostgres();
  const db = new pg.Client(server.url);
  await db.connect();
  const rehearsal = await Rehearsal.create({ cdkOut, stack: 'Bank', databaseUrl: server.url, speed: 1 });

  return {
    rehearsal,
    db,
    untilEnded: (count: number): Promise<void> =>
      until(async () => (await db.query('select from saga_instances where ended_at is not null')).rowCount === count),
    async close(): Promise<void> {
      await rehearsal.close();
      await db.end();
      await server.stop('immediate');
    },
  };
}
