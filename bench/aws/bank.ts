import { readFileSync } from 'node:fs';
import type { SagalineProps } from '../../cdk/index.js';
import app from '../../examples/bank/sagaline.app.js';
import { metricsOf, writtenMetrics } from '../../test/support/aws/alarms.js';
import type { Standing } from './cost.js';
import { deploy } from './deploy.js';

const ACCOUNTS = 100;

export type Bank = Awaited<ReturnType<typeof deployBank>>;

/** The bank example with the default settings. */
export async function deployBank(outdir: string, mode: SagalineProps['mode']) {
  const { rehearsal, db, untilEnded, close } = await deploy(outdir, {
    app,
    entry: 'examples/bank/sagaline.app.ts',
    mode,
  });
  await db.query(readFileSync('examples/bank/tables.sql', 'utf8'));
  await db.query(`insert into accounts select 'a' || n, 1000000 from generate_series(0, ${ACCOUNTS - 1}) n`);
  let requested = 0;

  return {
    rehearsal,
    async request(changes: object = {}): Promise<void> {
      const n = requested++;
      const data = {
        transferId: `t${n}`,
        from: `a${n % ACCOUNTS}`,
        to: `a${(n + 1) % ACCOUNTS}`,
        cents: 1,
        ...changes,
      };
      const MessageBody = JSON.stringify({ type: 'TransferRequested', stream: data.transferId, data });
      await rehearsal.aws.sqs.call('SendMessage', { QueueUrl: rehearsal.queueUrl('IngressQueue'), MessageBody });
    },
    untilEnded: (): Promise<void> => untilEnded(requested),
    standing(): Standing {
      const { template } = rehearsal;
      return {
        metrics: writtenMetrics(rehearsal).size,
        alarmedMetrics: template.ofType('AWS::CloudWatch::Alarm').flatMap(([, alarm]) => metricsOf(alarm)).length,
        dashboards: template.ofType('AWS::CloudWatch::Dashboard').length,
        queues: template.ofType('AWS::Lambda::EventSourceMapping').length,
      };
    },
    close,
  };
}
