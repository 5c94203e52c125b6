import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';

const VISIBILITY_FACTOR = 6;
const MAX_RECEIVES = 10;

/** A queue for a function with that timeout, and its dead-letter queue. */
export function createQueue(scope: Construct, id: string, timeout: Duration, kind: 'wakes' | 'events'): Queue {
  const common = {
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    retentionPeriod: Duration.days(14),
    // The outbox can repeat a wake, but an event that waits here is nowhere else.
    ...(kind === 'wakes' ? { fifo: true } : { removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE }),
  };
  return new Queue(scope, `${id}Queue`, {
    ...common,
    visibilityTimeout: Duration.seconds(timeout.toSeconds() * VISIBILITY_FACTOR),
    deadLetterQueue: { queue: new Queue(scope, `${id}DeadLetters`, common), maxReceiveCount: MAX_RECEIVES },
  });
}
