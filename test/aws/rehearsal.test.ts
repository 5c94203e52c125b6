import { readFileSync } from 'node:fs';
import { expect, it, onTestFailed, onTestFinished } from 'vitest';
import { injectFaults } from '../support/aws/faults.js';
import { OPERATOR } from '../support/aws/gateway.js';
import { Rehearsal } from '../support/aws/rehearsal.js';
import { createFolder } from '../support/cli.js';
import { createDatabase, describePostgres, type TestDatabase } from '../support/database.js';
import { synthesise } from './rehearsal/stacks.js';

const TRANSFERS = 1000;
const ACCOUNTS = 100;
const OPENING = 1_000_000;
const SLOW = { timeout: 240_000, interval: 250 };

async function deploy(stack: 'DataApi' | 'Pg') {
  const db = await createDatabase();
  await (await db.client()).query(readFileSync('examples/bank/tables.sql', 'utf8'));
  await db.query(`insert into accounts select 'a' || n, ${OPENING} from generate_series(0, ${ACCOUNTS - 1}) n`);
  const cdkOut = createFolder();
  synthesise(cdkOut, stack, new URL(db.url).pathname.slice(1));
  const aws = await Rehearsal.create({ cdkOut, stack, databaseUrl: db.url, speed: 20 });
  onTestFinished(() => aws.close());
  onTestFailed(() => {
    for (const [id, { log, errors }] of aws.functions)
      console.log(
        id,
        errors.slice(-3),
        log.flatMap((line) => (line._aws ? [] : `${line.msg ?? line}: ${line.error}`)).slice(-8),
      );
  });
  await aws.migrate();
  aws.startTriggers();
  return { db, aws };
}

function send(aws: Rehearsal, message: object) {
  return aws.aws.sqs.call('SendMessage', {
    QueueUrl: aws.queueUrl('IngressQueue'),
    MessageBody: JSON.stringify(message),
  });
}

/** Every other one is a CloudEvent, and every tenth is sent twice. */
async function requestTransfers(aws: Rehearsal) {
  for (let n = 0; n < TRANSFERS; n++) {
    const data = { transferId: `t${n}`, from: `a${n % ACCOUNTS}`, to: `a${(n * 7 + 1) % ACCOUNTS}`, cents: n + 1 };
    const event = { id: `r${n}`, type: 'TransferRequested', data };
    const message =
      n % 2 ? { ...event, stream: `t${n}` } : { ...event, specversion: '1.0', source: '/web', subject: `t${n}` };
    await send(aws, message);
    if (n % 10 === 0) await send(aws, message);
  }
  const data = { transferId: 'late', from: 'a0', to: 'elsewhere', cents: 5, timeoutSeconds: 1 };
  await send(aws, { type: 'TransferRequested', stream: 'late', data });
}

async function count(db: TestDatabase, from: string) {
  return Number((await db.query(`select count(*) from ${from}`))[0].count);
}

async function moveMoneyThroughFaults(aws: Rehearsal, db: TestDatabase) {
  const { intercept, counts } = injectFaults(aws.aws.sqs);
  aws.intercept = intercept;
  await requestTransfers(aws);
  for (const [rows, victim] of [
    [100, 'Commands'],
    [400, 'Pollertransfer'],
    [700, 'Deadlines'],
    [1000, 'Commands'],
  ] as const) {
    await expect.poll(() => count(db, 'ledger'), SLOW).toBeGreaterThan(rows);
    await expect.poll(() => aws.function(victim).killOne()).toBe(true);
  }
  aws.tls.cut();
  await expect
    .poll(() => count(db, `saga_instances where saga_type = 'transfer' and ended_at is not null`), SLOW)
    .toBe(TRANSFERS + 1);
  await expect.poll(() => count(db, 'sagaline_outbox'), SLOW).toBe(0);
  aws.intercept = undefined;

  expect(
    await db.query(
      'select kind, count(*)::integer, count(distinct transfer_id)::integer as transfers from ledger group by 1 order by 1',
    ),
  ).toEqual([
    { kind: 'credit', count: TRANSFERS, transfers: TRANSFERS },
    { kind: 'debit', count: TRANSFERS + 1, transfers: TRANSFERS + 1 },
    { kind: 'refund', count: 1, transfers: 1 },
  ]);
  expect(await db.query('select sum(cents)::integer from accounts')).toEqual([{ sum: ACCOUNTS * OPENING }]);
  expect((await aws.request('GET', '/actuator/sagas/transfer/instance?id=late')).body.state.step).toBe('refunded');
  return counts;
}

async function pauseAndResumeAChain(aws: Rehearsal) {
  const consumer = '/actuator/consumers/saga/count.down';
  expect((await aws.request('POST', `${consumer}/pause`)).status).toBe(200);
  await send(aws, { id: 'e1', source: 'launch', 'detail-type': 'Counted', detail: { id: 'rocket 1', left: 50 } });
  await expect
    .poll(async () => (await aws.request('GET', consumer)).body)
    .toMatchObject({ state: 'paused', lag: 1, applied: 0 });
  expect((await aws.request('POST', `${consumer}/resume`)).status).toBe(200);

  await expect
    .poll(async () => (await aws.aws.sqs.take(aws.queueUrl('Announcements'))).map(({ Body }) => JSON.parse(Body)), SLOW)
    .toMatchObject([{ type: 'Announce', source: '/bank/count.down', subject: 'rocket 1', data: { left: 0 } }]);
  expect((await aws.request('GET', consumer)).body).toMatchObject({
    applied: 51,
    actions: [{ actor: OPERATOR }, { actor: OPERATOR }],
  });
  // Lambda stops a chain of 16 invocations through SQS. Each of these chains begins at a schedule, and is two long.
  const senders = aws.aws.endpoint.calls.filter(({ input }) => input.QueueUrl === aws.queueUrl('CommandsQueue'));
  expect(senders.filter(({ caller }) => !/Poller|Deadlines/.test(caller))).toEqual([]);
}

async function editSettings(aws: Rehearsal, stack: string) {
  const linger = `/sagaline/${stack}/sagas/count.down/consumer/polling/linger`;
  const states = async () => (await aws.request('GET', '/actuator/sagas')).body.items.map(({ state }) => state);
  const inForce = async () =>
    (await aws.request('GET', '/actuator/settings')).body.items.filter(({ source }) => source.startsWith('SSM'));
  const edited = [{ key: 'sagas.[count.down].consumer.polling.linger', value: '0', source: `SSM ${linger}` }];
  aws.aws.ssm.set(linger, '0');
  await expect.poll(states).toEqual(['stopped', 'running']);
  await expect.poll(inForce).toEqual(edited);

  aws.aws.ssm.set(linger, 'a while');
  for (const name of ['Api', 'Deadlines']) aws.function(name).killAll();
  expect(await aws.request('GET', '/actuator/health')).toMatchObject({
    status: 503,
    body: { causes: [{ kind: 'settings', message: expect.stringContaining(linger) }] },
  });
  expect(await inForce()).toEqual(edited);
  await expect.poll(() => aws.function('Deadlines').log.some((line) => line.RejectedSettings === 1)).toBe(true);
}

/** An alarm on a metric that nothing writes would never ring. */
function unfedAlarms(aws: Rehearsal) {
  const lines = [...aws.functions.values()].flatMap(({ log }) => log.filter((line) => line._aws));
  const isFed = ({ Namespace, MetricName, Dimensions }) =>
    lines.some((line) => {
      const [written] = line._aws.CloudWatchMetrics;
      return (
        written.Namespace === Namespace &&
        written.Metrics.some(({ Name }) => Name === MetricName) &&
        written.Dimensions[0].length === Dimensions.length &&
        Dimensions.every(({ Name, Value }) => line[Name] === Value)
      );
    });
  return aws.template
    .ofType('AWS::CloudWatch::Alarm')
    .flatMap(([id, alarm]) => (alarm.Namespace.startsWith('AWS/') || isFed(alarm) ? [] : id));
}

describePostgres('the stack, rehearsed locally', () => {
  it.each(['DataApi', 'Pg'] as const)(
    'keeps the books through faults, and can be operated, over %s',
    { timeout: 400_000 },
    async (stack) => {
      const { aws, db } = await deploy(stack);

      const { lostReply, ...faults } = await moveMoneyThroughFaults(aws, db);
      expect([Math.min(...Object.values(faults)) > 0, lostReply > 0]).toEqual([true, stack === 'DataApi']);
      await pauseAndResumeAChain(aws);
      await editSettings(aws, stack);

      expect(aws.denied).toEqual([]);
      expect(unfedAlarms(aws)).toEqual([]);
      expect(
        [...aws.functions.values()]
          .flatMap(({ errors }) => errors)
          .filter((error) => !/unavailable|Rate exceeded/.test(error)),
      ).toEqual([]);
      for (const queue of ['IngressDeadLetters', 'CommandsDeadLetters'])
        expect(await aws.aws.sqs.take(aws.queueUrl(queue))).toEqual([]);
    },
  );
});
