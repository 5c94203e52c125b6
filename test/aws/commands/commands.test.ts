import { connect, defineApp, route } from 'sagaline';
import { expect, it, onTestFinished } from 'vitest';
import { toCloudEvent } from '../../../lib/aws/queues/cloud-events.js';
import { AwsError, LOST } from '../../support/aws/service.js';
import { describePostgres } from '../../support/database.js';
import { Asked, jobsApp, Step } from '../jobs-app.js';
import { PATH, useFunctions } from '../rig.js';

/** Leaves the commands of these jobs in the outbox, and their wakes in the queue. */
async function start(jobs: Record<string, string[]>, options?: Parameters<typeof jobsApp>[0]) {
  const aws = await useFunctions();
  const { app, ran } = jobsApp(options);
  const functions = aws.handlers(app);
  aws.leaveWhenIdle();
  await functions.migrate();
  await (await aws.producer(app)).publish(Object.entries(jobs).map(([id, steps]) => Asked({ id, steps })));
  await functions.poll('job');
  const wake = (sagaId: string, group = sagaId) => aws.record(JSON.stringify({ sagaType: 'job', sagaId }), group);
  /** As if every wake and claim had run out. */
  const expire = () =>
    aws.db.query(
      `update sagaline_outbox set due_at = now(), woken_until = case when woken_until = due_at then now() end where due_at is not null`,
    );
  return { ...aws, functions, ran, wake, expire, take: () => aws.sqs.take(aws.commandsQueue) };
}

describePostgres('the commands function', () => {
  it("runs an instance's commands in order from one wake, and nothing from its duplicate", async () => {
    const { functions, take, ran } = await start({ [`a b\uFFFF${'x'.repeat(300)}`]: ['1', '2', '3'] });
    const wakes = await take();
    expect([wakes.length, await functions.commands(wakes), await functions.commands(wakes)]).toEqual([1, [], []]);
    expect(ran).toEqual(['1', '2', '3']);
  });

  it('is woken again for a lost message, outside its blocked group and later each time', async () => {
    const { functions, take, ran, expire, db, sqs, commandsQueue } = await start({ a: ['1'] });
    const wait = async () =>
      (await db.query('select extract(epoch from due_at - now())::float8 as s from sagaline_outbox'))[0].s;
    expect(await sqs.receive(commandsQueue)).toHaveLength(1);
    expect(await wait()).toBeLessThanOrEqual(6);
    await functions.deadlines();
    expect(await take()).toEqual([]);

    await expire();
    await functions.deadlines();
    expect(await wait()).toBeGreaterThan(6);
    await functions.commands(await take());
    expect(ran).toEqual(['1']);
  });

  it('is woken at once for an entry that SQS refused in a batch that it took', async () => {
    const { functions, take, expire, endpoint, sqs } = await start({ a: ['1'], b: ['2'] });
    await take();
    await expire();
    endpoint.intercept = async ({ input: { Entries, QueueUrl } }, answer) => {
      if (Entries?.length !== 2) return answer();
      const { Successful } = await sqs.call('SendMessageBatch', { QueueUrl, Entries: Entries.slice(0, 1) });
      return { Successful, Failed: [{ Id: Entries[1].Id, Code: 'InternalError', SenderFault: false }] };
    };
    await functions.deadlines();
    await functions.deadlines();
    expect((await take()).map(({ Body }) => JSON.parse(Body).sagaId).sort()).toEqual(['a', 'b']);
  });

  it('fails a message and the rest of its group, and takes them when they come again', async () => {
    const { functions, ran, wake, endpoint } = await start({ a: ['a1'], b: ['b1'], c: ['c1'] });
    const batch = [wake('a', 'G'), wake('c'), wake('b', 'G')];
    endpoint.intercept = ({ input }, answer) =>
      /claim_next/.test(input.sql) && input.parameters[0].value.stringValue.includes('"sagaId":"a"')
        ? Promise.reject(new AwsError('InternalServerErrorException', '', 500))
        : answer();
    expect([await functions.commands(batch), ran]).toEqual([[0, 2], ['c1']]);

    endpoint.intercept = undefined;
    expect([await functions.commands([batch[0], batch[2]]), ran]).toEqual([[], ['c1', 'a1', 'b1']]);
  });

  it('claims together the lanes that it has slots for, and loses none to a lane that the database refuses', async () => {
    const { functions, ran, wake, endpoint } = await start({ a: ['a1'], b: ['b1'], c: ['c1'], d: ['d1'] });
    await functions.commands([wake('a'), wake('b')]);
    expect(endpoint.calls.filter(({ input }) => /^select .*claim_next/.test(input.sql))).toHaveLength(1);

    expect(await functions.commands([wake('c'), wake('\0', 'G'), wake('d')])).toEqual([1]);
    expect(ran.sort()).toEqual(['a1', 'b1', 'c1', 'd1']);
  });

  it('leaves the retry of a failing command to the outbox, ahead of later ones', async () => {
    const onStep = (name: string, { attempt }) =>
      name === '1' && attempt === 1 ? Promise.reject(new Error('not yet')) : undefined;
    const { functions, take, ran } = await start({ a: ['1', '2'] }, { onStep });
    expect(await functions.commands(await take())).toEqual([]);
    await expect
      .poll(async () => (await functions.deadlines().then(take).then(functions.commands)) && ran)
      .toEqual(['1', '2']);
  });

  it('starts no command that might not finish in its time', async () => {
    const { functions, take, ran } = await start({ a: ['1'] });
    expect([await functions.commands(await take(), 6000), ran]).toEqual([[0], []]);
  });

  it('has time for the longest handler-timeout that SSM may set', async () => {
    const { functions, take, ran, ssm } = await start({ a: ['1'] });
    ssm.set(`${PATH}/commands/handler-timeout`, '30s');
    expect([await functions.commands(await take(), 60_000), ran]).toEqual([[], ['1']]);
  });

  it('keeps its claim while a handler outlasts the lease', async () => {
    let db: Awaited<ReturnType<typeof start>>['db'];
    const dueAt = async () => (await db.query('select due_at from sagaline_outbox'))[0].due_at.getTime();
    const onStep = async () => expect.poll(dueAt, { timeout: 4500 }).toBeGreaterThan(await dueAt());
    const started = await start({ a: ['1'] }, { onStep });
    ({ db } = started);
    await started.functions.commands(await started.take());
    expect(started.ran).toEqual(['1']);
  });
});

describePostgres('a routed command', () => {
  const routed = defineApp({ ...jobsApp().app, commands: [route(Step, { queue: 'workshop' })] });

  it("reaches its queue from a plain worker once, in its instance's order, though a reply is lost", async () => {
    const { db, sqs, endpoint } = await useFunctions();
    const queueUrl = await sqs.create('workshop.fifo');
    const jobs = await connect(routed, { database: db.url, settings: { 'commands.queues.workshop': queueUrl } });
    onTestFinished(() => jobs.close());
    endpoint.intercept = (_, answer) => answer().then((output) => (endpoint.calls.length <= 3 ? LOST : output));
    await jobs.publish(
      Asked({ id: 'job 1', steps: ['\uFFFE\0\ud800', 'second'] }, { id: 'e1', metadata: { correlationId: 'c' } }),
    );
    await jobs.drain();

    const messages = await sqs.take(queueUrl);
    const common = {
      specversion: '1.0',
      type: 'Step',
      source: '/jobs/job',
      subject: 'job 1',
      datacontenttype: 'application/json',
      correlationid: 'c',
      causationid: 'e1',
    };
    expect(messages.map(({ Body }) => JSON.parse(Body))).toEqual(
      ['\uFFFE\0\ud800', 'second'].map((name, index) => ({
        ...common,
        id: messages[index].Attributes.MessageDeduplicationId,
        data: { name },
      })),
    );
  });

  it('fails the startup when its queue has no URL, or no name', async () => {
    await expect(connect(routed, { database: 'postgres://127.0.0.1:1/none' })).rejects.toThrow(
      'Set commands.queues.workshop',
    );
    const nameless = defineApp({ ...routed, commands: [route(Step, {} as never)] });
    await expect(connect(nameless, { database: 'postgres://127.0.0.1:1/none' })).rejects.toThrow(
      `"Step" route's queue name undefined is not valid`,
    );
  });
});

it("never lets metadata replace a CloudEvent's own attributes", () => {
  const metadata = JSON.stringify({ ID: 'x', 'da-ta': 'x', '-': 'x', 'Tenant-Id': 't' });
  const event = toCloudEvent({
    id: 'c1',
    type: 'T',
    data: '1',
    metadata,
    appName: 'a',
    sagaType: 's',
    sagaId: 'i',
    queueUrl: '',
  });
  expect(JSON.parse(event)).toEqual({
    specversion: '1.0',
    id: 'c1',
    type: 'T',
    source: '/a/s',
    subject: 'i',
    datacontenttype: 'application/json',
    data: 1,
    tenantid: 't',
  });
});
