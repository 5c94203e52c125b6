import { fileURLToPath } from 'node:url';
import { App, Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import {
  AuroraPostgresEngineVersion,
  ClusterInstance,
  DatabaseCluster,
  DatabaseClusterEngine,
} from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { Sagaline, type SagalineDatabase } from '../../../cdk/index.js';
import app from './app.js';

/** The rehearsal's minute is short, so its leases are too. */
const SETTINGS = {
  'saga.consumer': { 'polling.interval': '100ms', 'lease-timeout': '3s', partitions: 4 },
  'saga.deadlines': { 'polling.interval': '200ms', 'lease-timeout': '3s' },
  commands: { 'handler-timeout': '5s', 'retry.initial-delay': '100ms' },
};

export function existingDatabase(stack: Stack, name: string): SagalineDatabase {
  const vpc = new Vpc(stack, 'Vpc');
  const engine = DatabaseClusterEngine.auroraPostgres({ version: AuroraPostgresEngineVersion.VER_17_7 });
  const cluster = new DatabaseCluster(stack, 'Cluster', {
    engine,
    vpc,
    writer: ClusterInstance.serverlessV2('Writer'),
  });
  return { cluster, secret: cluster.secret as ISecret, name, vpc };
}

/** Synthesises the stack `DataApi`, on the default database, or `Pg`, on the existing database of that name. */
export function synthesise(outdir: string, name: 'DataApi' | 'Pg', databaseName: string): void {
  const cdk = new App({ outdir, analyticsReporting: false });
  const stack = new Stack(cdk, name);
  new Sagaline(stack, 'Sagas', {
    app,
    entry: fileURLToPath(new URL('app.ts', import.meta.url)),
    database: name === 'Pg' ? existingDatabase(stack, databaseName) : undefined,
    workers: { transfer: 2 },
    queues: { announcements: new Queue(stack, 'Announcements', { fifo: true }) },
    environment: { SAGALINE_SETTINGS_JSON: JSON.stringify(SETTINGS) },
  });
  cdk.synth();
}
