import { describe, expect, it } from 'vitest';
import { reportStatus } from '../../../lib/aws/metrics/status-metrics.js';
import { viewGroups, viewInstance } from '../../../lib/cli/views.js';
import { CLOSED } from '../../../lib/delivery/breaker.js';
import { commandMoved } from '../../../lib/runtime/loops/record-progress.js';
import { Asked, asked, providers, Stray } from '../../control/providers.app.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops } from '../../support/engine.js';
import { age, openOperator } from '../../support/health.js';
import { writtenMetrics } from '../../support/metrics.js';

// No command runs unless a test drains, and `age` lets the time pass.

const group = 'psp';
const OPEN = { failures: 5, openedAt: Date.UTC(2020, 0), probes: 0, error: 'Error: 503 from the provider' };

async function start(psp = {}, more = {}) {
  const db = await createAppDatabase();
  const settings = { 'commands.groups.psp': { 'breaker.failures': 5, ...psp }, ...more };
  const ran = [];
  const app = providers((type, id) => ran.push(`${id}-${type}`));
  const { engine, settle, loops } = await openLoops(db, app, settings);
  const connection = await open(app, db, settings);
  const { call, health } = await openOperator(db, app, settings);
  await settle('consumer');
  const set = (id, changes) => db.query(`update sagaline_outbox set ${changes} where id = '${id}'`);
  return {
    db,
    ran,
    call,
    health,
    set,
    storage: engine.storage,
    deliver: (...events) => connection.publish(events).then(() => settle('consumer')),
    drain: () => loops.consumer.stop().then(() => connection.drain()),
    claim: (id) => set(id, `claim = 'c', begun = true, due_at = now() + interval '1 hour'`),
    openBreaker: () => engine.storage.changeBreaker(group, null, { ...OPEN, probeAt: Date.now() + 3_600_000 }),
    /** The command is done, as a worker records it. Each is a new engine, whose records are not throttled. */
    async finish(id, sent) {
      await db.query(`delete from sagaline_outbox where id = '${id}-${sent}'`);
      await commandMoved({ ...engine }, sent.split('/')[0]);
    },
    waits: async () =>
      Object.fromEntries((await call('commands')).items.map((each) => [each.commandId, each.waitsFor])),
    isStalled: async () => (await health()).causes.some(({ kind }) => kind === 'stalled'),
    cloudWatch: () => writtenMetrics(() => reportStatus({ engine, deployment: { stack: 'Test' } }, { rejected: [] })),
    metric: async (name) => Number((await call('prometheus')).split(`\nsagaline_${name} `)[1].split('\n')[0]),
  };
}

describeServer('a command group', () => {
  it('is listed with its state and counts, paused and resumed on record', async () => {
    const { call, deliver, claim, set, health, waits, metric } = await start();
    await deliver(
      asked('a', 'Charge', 'Refund', 'Mail'),
      asked('b', 'Charge'),
      asked('c', 'Refund'),
      asked('d', 'Mail'),
    );
    await claim('b-Charge');
    await set('c-Refund', `status = 'dead-lettered', due_at = null`);

    expect(await call('pauseGroup', { group })).toEqual({ group, state: 'paused' });

    expect((await call('groups')).items).toEqual([
      { group: 'Mail', state: 'running', pending: 2, running: 0, deadLettered: 0 },
      { group, state: 'paused', pending: 2, running: 1, deadLettered: 1 },
    ]);
    expect(await waits()).toEqual({
      'a-Charge': 'pause',
      'a-Refund': 'earlier-command',
      'a-Mail': 'earlier-command',
      'b-Charge': 'handler',
      'c-Refund': 'operator',
      'd-Mail': 'worker',
    });
    expect(await health()).toMatchObject({ status: 'UP', warnings: [{}, { kind: 'group-pause', group }] });
    expect(await metric('group_state{group="psp",state="paused"}')).toBe(1);
    expect(await metric('group_commands{group="psp",status="pending"}')).toBe(2);

    expect(await call('resumeGroup', { group })).toEqual({ group, state: 'running' });
    expect((await waits())['a-Charge']).toBe('worker');
    expect((await call('consumer', { type: 'order' })).actions).toMatchObject([
      { action: 'resume-group', actor: 'ann', detail: { group } },
      { action: 'pause-group' },
    ]);
  });

  it('is refused if the app has no such group', async () => {
    const { call, db } = await start();
    await expect(call('pauseGroup', { group: 'Charge' })).rejects.toMatchObject({
      code: 'not-found',
      message: 'The app has no command group "Charge". Its groups are "Mail", "psp". The command Charge is in "psp".',
    });
    await expect(call('resumeGroup', { group: 'pps' })).rejects.toMatchObject({ code: 'not-found' });
    await expect(call('pause', { type: group })).rejects.toThrow('That is a command group');
    await expect(call('commands', { sagaType: 'Charge' })).rejects.toThrow('That is a command. Give');
    expect(await db.query('select name from sagaline_command_groups')).toEqual([]);
  });

  it('shows a postponement and an open breaker with its error, and resume ends both', async () => {
    const { call, deliver, storage, openBreaker, health, waits, metric, cloudWatch } = await start();
    await deliver(asked('a', 'Charge'));
    await storage.postponeGroup(group, 3_600_000);
    const { state, postponedUntil } = (await call('groups')).items[1];
    expect(state).toBe('postponed');
    expect((await call('commands')).items).toMatchObject([{ waitsFor: 'postponement', nextAttemptAt: postponedUntil }]);

    await openBreaker();
    expect(await waits()).toEqual({ 'a-Charge': 'breaker' });
    expect(await health()).toMatchObject({
      status: 'UP',
      warnings: [{ kind: 'breaker', group, message: expect.stringContaining(OPEN.error) }],
    });
    expect(viewGroups(await call('groups')).join('\n')).toMatch(
      /psp +breaker-open +1 .*503 from the provider.*next probe of "psp" is due at 2/s,
    );
    expect(await metric('group_breaker_open{group="psp"}')).toBe(1);
    expect(await cloudWatch()).toMatchObject([
      { sagaType: 'order' },
      { service: 'Test', OpenBreakers: 1, PausedGroups: 0, OutboxSeconds: 0 },
      { group, PendingCommands: 1 },
    ]);

    await call('resumeGroup', { group });
    expect([await waits(), (await health()).warnings]).toEqual([{ 'a-Charge': 'worker' }, []]);
  });

  it('says which limit a command waits for, once its own wait is over', async () => {
    const { db, deliver, storage, claim, set, waits } = await start({ rate: '1/h', 'max-in-flight': 1 });
    await deliver(...['a', 'b', 'c', 'd'].map((id) => asked(id, 'Charge')));
    await set('c-Charge', `attempts = 1, due_at = now() + interval '1 hour'`);
    await set('d-Charge', `postponed_at = now(), due_at = now() + interval '1 hour'`);
    await storage.changeBreaker(group, null, CLOSED);
    await db.query(`update sagaline_command_groups set last_start = ${Date.now()}`);
    expect(Object.values(await waits())).toEqual(['rate', 'rate', 'retry', 'postponement']);

    await claim('a-Charge');
    expect((await waits())['b-Charge']).toBe('max-in-flight');
  });

  it('leaves paused commands, and the deadlines and holds behind them, to an operator when draining', async () => {
    const { call, deliver, drain, ran } = await start({ rate: '20/s' }, { 'saga.consumer.start-timeout': '20ms' });
    await call('pauseGroup', { group });
    await deliver(Asked({ id: 'a', send: ['Charge', 'Mail'], schedule: true }), asked('b', 'Mail'));
    await deliver(...['c', 'd', 'e', 'f'].map((id) => asked(id, 'Refund')), Stray({ id: 'p' }));

    expect(await drain()).toEqual({ blocked: [expect.stringContaining('sagaline commands resume psp')] });
    expect(ran).toEqual(['b-Mail']);

    await call('resumeGroup', { group });
    expect(await drain()).toEqual({ blocked: [] });
    expect(ran).toHaveLength(7);
    expect(await call('instance', { type: 'order', id: 'a' })).toMatchObject({ state: 1 });
  });

  it('holds up only its own lanes, and `show` has the lanes, the undos and what a compensation did', async () => {
    const { call, deliver, finish, claim, waits } = await start();
    const instance = { type: 'order', sagaId: 'a', reason: 'why' };
    const show = async () => viewInstance(await call('instance', { type: 'order', id: 'a' })).join('\n');
    await deliver(asked('a', 'Charge/x', 'Charge/y', 'Mail/y', 'Charge/z', 'Receipt', 'Mail'));
    await call('pauseGroup', { group });
    await finish('a', 'Charge/x');
    await claim('a-Charge/z');

    expect(Object.values(await waits())).toEqual(['pause', 'earlier-command', 'handler', 'worker', 'worker']);
    const before = await show();
    expect(before).toContain('sent Charge {"id":"a"} in lane "x", with the undo Refund {"id":"a"}');
    expect(before).toMatch(/a-Mail\/y .* y +pending .*earlier command of its lane, "a-Charge\/y"/);
    expect(before).toMatch(/a-Receipt .* \(detached\) +pending/);
    expect(before).toMatch(/Stored undos\n.*\n +a-Charge\/x +Charge +x +Refund/);

    await call('terminate', { ...instance, compensate: true });

    const after = await show();
    for (const text of [
      'undone in lane "x"',
      'withdrawn in lane "y"',
      'awaited in lane "z"',
      'It undoes "a-Charge/x".',
    ])
      expect(after).toContain(text);
    expect(after).not.toMatch(/Stored undos|state null/);
  });

  describe('that waits', () => {
    const HOLDS = {
      pause: ({ call }) => call('pauseGroup', { group }),
      breaker: ({ openBreaker }) => openBreaker(),
      postponement: ({ storage }) => storage.postponeGroup(group, 3_600_000),
    };

    it.each(Object.keys(HOLDS))("for a %s is no stall, even as it ends, and hides no other group's", async (hold) => {
      const app = await start();
      await app.deliver(asked('a', 'Charge', 'Mail'));
      await HOLDS[hold](app);
      await age(app.db, 600);
      expect(await app.isStalled()).toBe(false);
      expect(await app.metric('outbox_oldest_age_seconds{saga_type="order"}')).toBe(0);
      await app.call('resumeGroup', { group });
      expect(await app.isStalled()).toBe(false);

      await app.deliver(asked('b', 'Mail'));
      await HOLDS[hold](app);
      await age(app.db, 200);
      expect(await app.isStalled()).toBe(true);
      expect(await app.metric('outbox_oldest_age_seconds{saga_type="order"}')).toBeCloseTo(200, -2);
      await app.call('resumeGroup', { group });
      expect(await app.isStalled()).toBe(true);
    });

    it('for its rate is no stall until it misses its turn, and hides none by moving', async () => {
      const { db, deliver, finish, isStalled } = await start({ rate: '1/h' });
      await deliver(...['a', 'b', 'c', 'd'].map((id) => asked(id, 'Charge')));
      await finish('a', 'Charge');
      await age(db, 3500);
      expect(await isStalled()).toBe(false);
      await age(db, 400);
      expect(await isStalled()).toBe(true);
      await finish('b', 'Charge');
      expect(await isStalled()).toBe(false);

      await deliver(asked('m', 'Mail'));
      await age(db, 200);
      await finish('c', 'Charge');
      expect(await isStalled()).toBe(true);
    });

    it("for the only slot, behind another group's older commands that move, is no stall", async () => {
      const { db, deliver, finish, isStalled } = await start({}, { 'commands.concurrency-limit': 1 });
      await deliver(asked('a', 'Charge'), asked('b', 'Charge'));
      await deliver(asked('m', 'Mail'));
      await age(db, 600);
      expect(await isStalled()).toBe(true);
      await finish('a', 'Charge');
      expect(await isStalled()).toBe(false);
    });
  });
});
