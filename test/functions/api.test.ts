import { expect, it } from 'vitest';
import { jobsApp } from '../aws/jobs-app.js';
import { useFunctions } from '../aws/rig.js';
import { AwsError } from '../support/aws/service.js';
import { describePostgres } from '../support/database.js';

const { app } = jobsApp();
const EVENT = JSON.stringify({ id: 'e1', type: 'Asked', data: { id: 'a/b, é?&', steps: ['1'] } });

describePostgres('the api function', () => {
  it('serves the control API over the Data API, with any id in the query', async () => {
    const { handlers, leaveWhenIdle } = await useFunctions({ hasSchema: false });
    const { migrate, request, poll } = handlers(app);
    leaveWhenIdle();
    await migrate();
    expect(await request('POST', '/events', EVENT)).toEqual({ status: 200, body: { events: 1, stored: 1 } });
    await poll('job');

    const instance = `/actuator/sagas/job/instance?id=${encodeURIComponent('a/b, é?&')}`;
    expect((await request('GET', instance)).body).toMatchObject({ state: { v1: 1 }, commands: [{ type: 'Step' }] });
    const reads = [
      'health',
      'sagas',
      'consumers',
      'consumers/saga/job/undelivered',
      'sagas/job/instances',
      'events?id=e1',
      'deadlines',
      'commands',
    ];
    for (const path of reads) expect(await request('GET', `/actuator/${path}`), path).toMatchObject({ status: 200 });
    const actions = {
      'consumers/saga/job/retry': {},
      'commands/retry': {},
      'sagas/job/terminate': { sagaId: 'a/b, é?&', reason: 'test' },
    };
    for (const [path, body] of Object.entries(actions))
      expect(await request('POST', `/actuator/${path}`, JSON.stringify(body)), path).toMatchObject({ status: 200 });
    expect((await request('GET', instance)).body).toMatchObject({ endedAt: expect.any(String), commands: [] });
  });

  it('does not follow a path out of the route that IAM allowed', async () => {
    const { handlers } = await useFunctions({ hasSchema: false });
    expect(await handlers(app).request('POST', '/actuator/../events', EVENT)).toMatchObject({ status: 404 });
  });

  it('answers DOWN or a problem in time when the database does not, and recovers', async () => {
    const { handlers, endpoint } = await useFunctions({ hasSchema: false });
    const { migrate, request } = handlers(app);
    await migrate();
    endpoint.intercept = () => Promise.reject(new AwsError('InternalServerErrorException', '', 500));
    expect(await request('GET', '/actuator/health')).toMatchObject({
      status: 503,
      body: { status: 'DOWN', causes: [{ kind: 'database' }] },
    });
    endpoint.intercept = () => new Promise(() => {});
    expect(await request('GET', '/actuator/sagas', undefined, 3000)).toMatchObject({
      status: 504,
      body: { code: 'timeout' },
    });
    endpoint.intercept = undefined;
    expect(await request('GET', '/actuator/sagas')).toMatchObject({ status: 200 });
  });
});

describePostgres('the migrate function', () => {
  it('waits for a cluster that is not ready, and does nothing on a delete', async () => {
    const { handlers, endpoint, db } = await useFunctions({ hasSchema: false });
    expect([await handlers(app).migrate('one', 'Delete'), endpoint.calls]).toEqual([
      { PhysicalResourceId: 'given' },
      [],
    ]);
    endpoint.intercept = (_, answer) =>
      endpoint.calls.length === 2 ? Promise.reject(new AwsError('HttpEndpointNotEnabledException', '')) : answer();
    await handlers(app).migrate('one', 'Create');
    expect(await db.query('select saga_type from sagaline_consumers')).toEqual([{ saga_type: 'job' }]);
  });
});
