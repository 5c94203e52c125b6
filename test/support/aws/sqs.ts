import type { IncomingHttpHeaders } from 'node:http';
import { buildApp } from 'fauxqs';
import { ACCOUNT, AwsError, type Call, REGION, type Service } from './service.js';

const MAX_BYTES = 2 ** 20;
const FIFO_ID = /^[!-~]{1,128}$/;
const BODY = /^[\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]+$/u;

export interface Received {
  readonly MessageId: string;
  readonly ReceiptHandle: string;
  readonly Body: string;
  readonly Attributes: Record<string, string>;
}

export const queueArn = (url: string) => `arn:aws:sqs:${REGION}:${ACCOUNT}:${url.split('/').at(-1)}`;

function check(entries: Record<string, string>[]) {
  if (entries.reduce((sum, { MessageBody = '' }) => sum + Buffer.byteLength(MessageBody), 0) > MAX_BYTES)
    throw new AwsError('BatchRequestTooLong', 'Batch requests cannot be longer than 1048576 bytes');
  for (const { MessageBody = '', MessageGroupId = '-', MessageDeduplicationId = '-' } of entries) {
    if (!BODY.test(MessageBody))
      throw new AwsError('InvalidMessageContents', 'Invalid binary character in the message body');
    if (!FIFO_ID.test(MessageGroupId) || !FIFO_ID.test(MessageDeduplicationId))
      throw new AwsError('InvalidParameterValue', 'A group or deduplication id is not valid');
  }
}

/** fauxqs, with the checks that it leaves out. */
export class Sqs implements Service {
  readonly #app = buildApp({ logger: false });
  readonly #ownUrls = new Map<string, string>();
  /** The SDK sends to a queue URL's own origin, so this must be the endpoint's. */
  origin = '';

  identify(_path: string, headers: IncomingHttpHeaders, input: Call['input']) {
    const action = /^AmazonSQS\.(\w+)$/.exec(`${headers['x-amz-target']}`)?.[1];
    return action
      ? { action: `sqs:${action.replace(/Batch$/, '')}`, resources: [queueArn(input.QueueUrl)] }
      : undefined;
  }

  answer({ action, input }: Call) {
    if (action === 'sqs:SendMessage') check(input.Entries ?? [input]);
    return this.call(action.slice('sqs:'.length) + (input.Entries ? 'Batch' : ''), input);
  }

  async call(action: string, { QueueUrl, ...input }: Call['input']) {
    const response = await this.#app.inject({
      method: 'POST',
      url: '/',
      headers: {
        host: '127.0.0.1',
        'content-type': 'application/x-amz-json-1.0',
        'x-amz-target': `AmazonSQS.${action}`,
      },
      payload: JSON.stringify({ ...input, QueueUrl: this.#ownUrls.get(QueueUrl) ?? QueueUrl }),
    });
    const output = response.json();
    if (response.statusCode >= 400)
      throw new AwsError(output.__type.split('#').at(-1), output.message, response.statusCode);
    return output;
  }

  /** Gives the queue's URL. */
  async create(QueueName: string, attributes: Record<string, string> = {}): Promise<string> {
    const Attributes = { ...(QueueName.endsWith('.fifo') && { FifoQueue: 'true' }), ...attributes };
    const url = `${this.origin}/${ACCOUNT}/${QueueName}`;
    this.#ownUrls.set(url, (await this.call('CreateQueue', { QueueName, Attributes })).QueueUrl);
    return url;
  }

  async receive(QueueUrl: string): Promise<Received[]> {
    const input = { QueueUrl, MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['All'], AttributeNames: ['All'] };
    return (await this.call('ReceiveMessage', input)).Messages ?? [];
  }

  /** Receives and deletes all that the queue offers. */
  async take(QueueUrl: string): Promise<Received[]> {
    const messages = await this.receive(QueueUrl);
    for (const { ReceiptHandle } of messages) await this.call('DeleteMessage', { QueueUrl, ReceiptHandle });
    return messages.length > 0 ? [...messages, ...(await this.take(QueueUrl))] : [];
  }

  close() {
    return this.#app.close();
  }
}

/** Messages as Lambda hands them to a function. */
export function sqsEvent(queueUrl: string, messages: readonly Received[]) {
  return {
    Records: messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body,
      attributes: Attributes,
      messageAttributes: {},
      eventSource: 'aws:sqs',
      eventSourceARN: queueArn(queueUrl),
      awsRegion: REGION,
    })),
  };
}
