// A stack on demand, in this process and on a clock that jumps. The functions and the database are real. The test is their triggers.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { LambdaClient } from '@aws-sdk/client-lambda';
import { RDSDataClient } from '@aws-sdk/client-rds-data';
import { SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { type App, connect } from 'sagaline';
import { onTestFinished, vi } from 'vitest';
import * as functions from '../../../functions/index.js';
import { SWEEP_MESSAGE, wakeQueueParameter } from '../../../lib/aws/deployment/on-demand.js';
import { CLUSTER_ARN, DATA_API_URL, SECRET_ARN } from '../../support/aws/data-api.js';
import { gatewayEvent } from '../../support/aws/gateway.js';
import { sqsEvent } from '../../support/aws/sqs.js';
import { useAws } from '../../support/aws/use-aws.js';
import { MINUTE, useClock } from './clock.js';

const QUEUES = { waker: 'wake', commands: 'commands.fifo', ingress: 'ingress' };
const VISIBILITY = { waker: 2 * MINUTE, commands: 6 * MINUTE, ingress: 9 * MINUTE };
const ROUTE_KEYS = ['GET /actuator/{proxy+}', 'POST /actuator/{proxy+}', 'POST /events'];
const SETTINGS = {
  'saga.consumer': { polling: { interval: '5ms', linger: '0' }, 'lease-timeout': '40s' },
  'saga.deadlines.polling.interval': '5ms',
};
/** How far the clock jumps while functions only wait for it. */
const TICK = 10_000;

export interface Call {
  /** The function that made it, or `writer`. */
  readonly by: string;
  /** Such as `send wake`, `invoke poller`, `ssm`, or a statement. */
  readonly what: string;
  readonly at: number;
  readonly input;
}

/** `killed` and `lost` have their effect, and then the caller dies or the call fails. `dropped` has none, and succeeds. `repeated` has it twice, or its trigger comes twice. */
export type Fault = 'killed' | 'lost' | 'repeated' | 'refused' | 'dropped';

interface Run {
  readonly kind: string;
  readonly transactions: Set<string>;
  readonly intervals: NodeJS.Timeout[];
  isDead: boolean;
  /** How often it has asked whether to stay, since the clock last moved. */
  asked: number;
  die(): void;
  repeat(): void;
}

const entries = new Map(Object.entries(functions));
const never = new Promise<never>(() => {});
const current = new AsyncLocalStorage<Run>();

export async function useStack(app: App, settings: object = {}) {
  const aws = await useAws();
  const clock = await useClock(aws.db);
  const queueUrl = (kind: string) => `${aws.endpoint.url}/000000000000/${QUEUES[kind]}`;
  const onDemand = { wakeQueue: queueUrl('waker'), sweepInterval: 12 * 60 * MINUTE };
  const commands = { commandsQueue: queueUrl('commands'), commandsTimeout: 120_000, queues: {} };
  const pollers = Object.fromEntries(app.sagas.map(({ type }) => [type, ['poller', 1]]));
  vi.stubEnv('SAGALINE_DEPLOYMENT', JSON.stringify({ stack: 'Test', ...commands, database: DATA_API_URL, onDemand }));
  vi.stubEnv('SAGALINE_TARGETS', JSON.stringify({ deadlines: 'deadlines', pollers }));
  vi.stubEnv('SAGALINE_SETTINGS_JSON', JSON.stringify({ ...SETTINGS, ...settings }));
  vi.stubEnv('POWERTOOLS_METRICS_DISABLED', 'true');
  aws.ssm.set(wakeQueueParameter('Test'), queueUrl('waker'));

  const running = new Set<Run>();
  const warm: Record<string, unknown[]> = {};
  let changed = () => {};
  const context = { awsRequestId: 'request', getRemainingTimeInMillis: () => 900_000 } as never;

  /** Gives `killed` if it dies. What a dead function left open is rolled back. */
  async function start<T>(kind: string, work: () => Promise<T>, repeat = () => {}): Promise<T | 'killed'> {
    const run: Run = { kind, transactions: new Set(), intervals: [], isDead: false, asked: 0, repeat, die() {} };
    const death = new Promise<'killed'>((resolve) => {
      run.die = () => resolve('killed');
    });
    running.add(run);
    try {
      return await Promise.race([current.run(run, work), death]);
    } finally {
      if (run.isDead) run.intervals.forEach(clearInterval);
      for (const transactionId of run.transactions)
        await toDatabase('RollbackTransaction', {
          resourceArn: CLUSTER_ARN,
          secretArn: SECRET_ARN,
          transactionId,
        }).catch(() => {});
      // After the caller has put its messages back.
      setImmediate(() => running.delete(run) && changed());
    }
  }

  async function invoke(kind: string, event: object, repeat?: () => void) {
    warm[kind] ??= [];
    const handler = warm[kind].pop() ?? entries.get(`${kind}Handler`)(app);
    const result = await start(kind, () => handler(event, context), repeat).catch((error) => {
      stack.errors.push(`${kind}: ${error.message}`);
      return 'failed';
    });
    if (result !== 'killed') warm[kind].push(handler);
    return result;
  }

  function send(kind: string, body: string, delay = 0, now = Date.now()) {
    stack.messages.push({ kind, body, at: now + delay });
    changed();
  }

  async function deliver(kind: string, bodies: string[]) {
    function again(delay: number, some = bodies) {
      // One time for all, or a tick of the clock would split the batch.
      const now = Date.now();
      for (const body of some) send(kind, body, delay, now);
    }
    const records = bodies.map((Body, id) => ({
      MessageId: `${id}`,
      ReceiptHandle: '',
      Body,
      Attributes: { MessageGroupId: `${id}` },
    }));
    const result = await invoke(kind, sqsEvent(queueUrl(kind), records), () => again(0));
    const failed = result?.batchItemFailures?.map(({ itemIdentifier }) => bodies[itemIdentifier]) ?? [];
    again(VISIBILITY[kind], typeof result === 'string' ? bodies : failed);
  }

  const toDatabase = (action: string, input) =>
    aws.dataApi.answer({ action: `rds-data:${action}`, input, bytes: 0 } as never);

  async function call(what: string, input, effect: () => unknown) {
    const run = current.getStore();
    if (run?.isDead) return never;
    const made = { by: run?.kind ?? 'test', what, at: Date.now(), input };
    stack.calls.push(made);
    const fault = run && (await stack.plan?.(made));
    if (run?.isDead) return never;
    if (fault === 'refused') throw Object.assign(new Error('Not allowed'), { name: 'AccessDenied' });
    const output = fault === 'dropped' ? {} : await effect();
    if (fault === 'lost') throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    if (fault === 'repeated') await (/^(send|invoke)/.test(what) ? effect() : run.repeat());
    if (fault === 'killed') {
      run.isDead = true;
      run.die();
      return never;
    }
    if (run && run.kind !== 'waker' && what.includes('read_agenda') && ++run.asked > 1) changed();
    return output;
  }

  // Not a spy, which would keep every call. The real method is inherited.
  function answer(client, reply: (action: string, input) => Promise<unknown>) {
    client.prototype.send = ({ constructor: { name }, input }) => reply(name.replace(/Command$/, ''), input);
    onTestFinished(() => void delete client.prototype.send);
  }
  answer(RDSDataClient, (action, input) =>
    call(input.sql ?? action, input, async () => {
      const output = await toDatabase(action, input);
      for (const field of output.records?.flat() ?? []) field.blobValue &&= Buffer.from(field.blobValue, 'base64');
      if (action === 'BeginTransaction') current.getStore()?.transactions.add(output.transactionId);
      return output;
    }),
  );
  answer(SSMClient, (action, input) =>
    call('ssm', input, () => aws.ssm.answer({ action: `ssm:${action}`, input } as never)),
  );
  answer(SQSClient, (_action, input) => {
    const kind = Object.keys(QUEUES).find((each) => queueUrl(each) === input.QueueUrl);
    return call(`send ${QUEUES[kind]}`, input, () => {
      for (const { MessageBody, DelaySeconds = 0 } of input.Entries ?? [input]) {
        if (!Number.isInteger(DelaySeconds) || DelaySeconds < 0 || DelaySeconds > 900) throw new Error('Bad delay');
        send(kind, MessageBody, DelaySeconds * 1000);
      }
      return {};
    });
  });
  answer(LambdaClient, (_action, input) =>
    call(`invoke ${input.FunctionName}`, input, () => {
      const begin = () => void current.exit(() => invoke(input.FunctionName, JSON.parse(input.Payload), begin));
      begin();
      return {};
    }),
  );
  // A process's timers die with it.
  const realInterval = setInterval;
  vi.stubGlobal('setInterval', (...args: Parameters<typeof setInterval>) => {
    const timer = realInterval(...args);
    current.getStore()?.intervals.push(timer);
    return timer;
  });
  onTestFinished(() => {
    for (const run of running) Object.assign(run, { isDead: true }).die();
    vi.unstubAllGlobals();
  });

  const stack = {
    ...aws,
    onDemand,
    calls: [] as Call[],
    /** What functions threw. */
    errors: [] as string[],
    /** In the queues, delayed or not. */
    messages: [] as { kind: string; body: string; at: number }[],
    /** Is asked before each call, and may hold it up. */
    plan: undefined as ((call: Call) => Fault | undefined | Promise<Fault | undefined>) | undefined,
    send,
    sweep: () => send('waker', SWEEP_MESSAGE),
    /** Runs something that writes from outside the stack. */
    write: <T>(work: () => Promise<T>) => start('writer', work),

    async request(method: string, target: string, body?: string) {
      const response = await invoke('api', gatewayEvent(ROUTE_KEYS, method, target, body));
      if (typeof response === 'string') return { status: response };
      const text = Buffer.from(response.body, response.isBase64Encoded ? 'base64' : 'utf8').toString();
      return { status: response.statusCode, body: JSON.parse(text) };
    },

    deploy: () =>
      invoke('migrate', {
        RequestType: 'Update',
        ResourceProperties: { Release: randomUUID(), SagaTypes: app.sagas.map(({ type }) => type).join(', ') },
      }),

    async connect(database = `${DATA_API_URL}&wake=${onDemand.wakeQueue}`) {
      const connection = await connect(app, { database });
      onTestFinished(() => void connection.close());
      return connection;
    },

    /** Lets this much time pass, and then lets what runs end. Gives the calls that were made. */
    async pass(time: number): Promise<Call[]> {
      const [from, end] = [stack.calls.length, Date.now() + time];
      for (;;) {
        const change = new Promise<void>((resolve) => {
          changed = resolve;
        });
        for (const kind of Object.keys(QUEUES)) {
          const due = stack.messages.filter((each) => each.kind === kind && each.at <= Date.now()).slice(0, 10);
          if (due.length === 0 || [...running].filter((run) => run.kind === kind).length >= 2) continue;
          stack.messages = stack.messages.filter((each) => !due.includes(each));
          void deliver(
            kind,
            due.map(({ body }) => body),
          );
        }
        const next = Math.min(...stack.messages.map(({ at }) => at));
        if ([...running].some(({ asked }) => asked < 2)) await change;
        else if (running.size === 0 && next > end) break;
        else if (Date.now() > end + 10 * MINUTE)
          throw new Error(`${[...running].map(({ kind }) => kind)} will not leave.`);
        else {
          await clock.moveTo(running.size > 0 ? Math.min(next, Date.now() + TICK) : next);
          for (const run of running) run.asked = 0;
        }
      }
      await clock.moveTo(end);
      return stack.calls.slice(from);
    },
  };

  await stack.deploy();
  await stack.pass(20 * MINUTE);
  return stack;
}

export type Stack = Awaited<ReturnType<typeof useStack>>;

export const toDatabase = (calls: readonly Call[]) => calls.filter(({ input }) => input.resourceArn);
