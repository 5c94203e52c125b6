import { randomUUID } from 'node:crypto';
import { type App, connect } from 'sagaline';
import { onTestFinished, vi } from 'vitest';
import { DATA_API_URL } from '../support/aws/data-api.js';
import { gatewayEvent } from '../support/aws/gateway.js';
import { sqsEvent } from '../support/aws/sqs.js';
import { useAws } from '../support/aws/use-aws.js';
import { createAppDatabase } from '../support/database.js';

const ROUTE_KEYS = ['GET /actuator/{proxy+}', 'POST /actuator/{proxy+}', 'POST /events'];
const QUICK = {
  'saga.consumer': { 'polling.interval': '20ms', 'lease-timeout': '3s' },
  'saga.deadlines.polling.interval': '20ms',
  commands: { 'handler-timeout': '5s', 'retry.initial-delay': '1ms' },
};

export const PATH = '/sagaline/Test';

/** The functions in this process, over the Data API. Each `handlers(app)` is a cold start. */
export async function useFunctions({ hasSchema = true } = {}) {
  const aws = await useAws(hasSchema ? await createAppDatabase() : undefined);
  const commandsQueue = await aws.sqs.create('commands.fifo');
  const deployment = { stack: 'Test', commandsQueue, commandsTimeout: 60_000, queues: {}, database: DATA_API_URL };
  vi.stubEnv('SAGALINE_DEPLOYMENT', JSON.stringify(deployment));
  vi.stubEnv('SAGALINE_SETTINGS_JSON', JSON.stringify(QUICK));
  vi.stubEnv('POWERTOOLS_METRICS_DISABLED', 'true');
  // SDK clients remember their endpoint.
  vi.resetModules();
  const lambda = await import('../../functions/index.js');

  const context = (timeout: number) => {
    const deadline = Date.now() + timeout;
    return { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() } as never;
  };
  const record = (body: string, group?: string) => ({
    MessageId: randomUUID(),
    ReceiptHandle: '',
    Body: body,
    Attributes: group ? { MessageGroupId: group } : {},
  });

  function handlers(app: App) {
    const [poller, deadlines] = [lambda.pollerHandler(app), lambda.deadlinesHandler(app)];
    const [commands, ingress, api] = [lambda.commandsHandler(app), lambda.ingressHandler(app), lambda.apiHandler(app)];
    const failed = (messages, { batchItemFailures }) =>
      batchItemFailures
        .map(({ itemIdentifier }) => messages.findIndex(({ MessageId }) => MessageId === itemIdentifier))
        .sort();
    return {
      migrate: (Release = 'one', RequestType = 'Update') =>
        lambda.migrateHandler(app)(
          {
            RequestType,
            PhysicalResourceId: 'given',
            ResourceProperties: { Release, SagaTypes: app.sagas.map(({ type }) => type).join(', ') },
          } as never,
          context(60_000),
        ),
      poll: (sagaType: string, timeout = 60_000, slot = 0) => poller({ sagaType, slot }, context(timeout)),
      deadlines: (timeout = 60_000) => deadlines({}, context(timeout)),
      /** These two give the indexes of the messages that failed. */
      commands: async (messages, timeout = 60_000) =>
        failed(messages, await commands(sqsEvent(commandsQueue, messages) as never, context(timeout))),
      ingress: async (messages) =>
        failed(messages, await ingress(sqsEvent('ingress', messages) as never, context(30_000))),
      async request(method: string, target: string, body?: string, timeout = 29_000) {
        const response = await api(gatewayEvent(ROUTE_KEYS, method, target, body) as never, context(timeout));
        return {
          status: response.statusCode,
          body: JSON.parse(Buffer.from(`${response.body}`, response.isBase64Encoded ? 'base64' : 'utf8').toString()),
        };
      },
    };
  }

  /** Publishes over pg, so that it adds no Data API calls. */
  async function producer({ name, topics }: App) {
    const connection = await connect({ name, topics, sagas: [], commands: [] }, { database: aws.db.url });
    onTestFinished(() => connection.close());
    return connection;
  }

  /** Makes scheduled functions return as soon as they are idle. */
  const leaveWhenIdle = () => aws.ssm.set(`${PATH}/saga/consumer/polling/linger`, '0');
  return { ...aws, commandsQueue, handlers, record, producer, leaveWhenIdle };
}
