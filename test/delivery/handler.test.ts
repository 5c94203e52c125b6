import { command, isoDate, saga } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { byId, incoming, Open, Reply, rig, Step, Work } from './rig.js';

function rigOf(handler, options = {}) {
  const declared = {
    state: z.object({ text: z.string().optional() }),
    sends: [Work],
    publishes: [Reply],
    deadlines: { timer: z.void() },
  };
  return rig(
    saga('test', { ...declared, ...options })
      .start(Open, byId, handler)
      .onDeadline('timer', (state) => state),
  );
}

const acting = (act) => (_state, _, ctx) => {
  act(ctx);
  return {};
};

describe('a handler', () => {
  it('is told about its instance, its message and the time', async () => {
    let seen: unknown;
    const r = rigOf(acting(({ sagaId, now, attempt, message }) => (seen = { sagaId, now, attempt, message })));

    await r.page([incoming(Open, { id: 'k' }, { id: 'e', position: 7, time: 5, metadata: '{"a":"b"}' })], { now: 9 });

    const message = {
      id: 'e',
      type: 'Open',
      topic: 'event-store',
      position: 7,
      time: new Date(5),
      metadata: { a: 'b' },
    };
    expect(seen).toEqual({ sagaId: 'k', now: new Date(9), attempt: 1, message });
  });

  it('hands correlationId and traceparent on to all that it causes, and names the cause', async () => {
    const r = rigOf(
      acting((ctx) => {
        ctx.send(Work({}, { metadata: { own: 'x' } }));
        ctx.publish(Reply({}));
        ctx.schedule('timer', '1s');
      }),
    );
    const metadata = JSON.stringify({ correlationId: 'c', traceparent: 't', causationId: 'earlier', user: 'u' });

    const { commands, events, scheduled } = await r.page([incoming(Open, { id: 'k' }, { id: 'e', metadata })]);

    const inherited = { correlationId: 'c', traceparent: 't', causationId: 'e' };
    expect([...commands, ...events, ...scheduled].map((each) => JSON.parse(each.metadata))).toEqual([
      { ...inherited, own: 'x' },
      inherited,
      inherited,
    ]);
  });

  it('leaves nothing behind when it throws, not even a change to the state it was given', async () => {
    const r = rigOf((state, _, ctx) => {
      if (!state) return { text: 'a' };
      state.text += 'b';
      ctx.send(Work({}));
      ctx.schedule('timer', '1s');
      if (ctx.attempt > 1) return state;
      ctx.end();
      throw new Error('no luck');
    });

    const failed = await r.page([incoming(Open), incoming(Open)]);
    expect(failed).toMatchObject({ saved: { state: '{"text":"a"}', ended: false }, commands: [], scheduled: [] });
    const retried = await r.page([], { now: 1000 });

    expect([r.state(), retried.commands.length]).toEqual([{ text: 'ab' }, 1]);
  });

  it.each([
    ['returns nothing', () => {}, 'return the next state'],
    ['returns a state that fails its schema', () => ({ text: 1 }), 'text: Invalid input'],
    ['returns an undeclared key', () => ({ extra: 1 }), '"extra"'],
    ['returns more than 1 MiB', () => ({ text: 'x'.repeat(2 ** 20) }), 'the limit is 1 MiB'],
    ['rejects', () => Promise.reject('plain text'), 'plain text'],
    ['sends an undeclared command', acting((ctx) => ctx.send(command('Other', z.null())(null))), 'Add it to "sends"'],
    ['sends an event', acting((ctx) => ctx.send(Reply({}))), 'Expected a command'],
    ['publishes an undeclared event', acting((ctx) => ctx.publish(Step({}))), 'Add it to "publishes"'],
    ['publishes two events without an array', acting((ctx) => ctx.publish(Reply({}), Reply({}))), 'in an array'],
    ['sends two commands in one call', acting((ctx) => ctx.send(Work({}), Work({}))), 'once for each'],
    ['schedules an undeclared deadline', acting((ctx) => ctx.schedule('timr', '1s')), 'Did you mean "timer"'],
    ['schedules for a bare number', acting((ctx) => ctx.schedule('timer', 5)), 'not a duration'],
    ['schedules for an invalid date', acting((ctx) => ctx.schedule('timer', new Date('x'))), 'valid date'],
    [
      'writes more than 3 MiB',
      acting((ctx) => ctx.publish(Array(13).fill(Reply({ note: 'x'.repeat(250_000) })))),
      'the limit is 3 MiB',
    ],
  ])('fails when it %s', async (_, handler, message) => {
    const r = rigOf(handler);

    const { saved } = await r.page([incoming(Open)]);

    expect(saved).toBeNull();
    expect(r.queue()).toMatchObject([{ reason: 'handler-error', error: expect.stringContaining(message) }]);
  });

  it('cannot use its ctx after it has returned', async () => {
    let kept: { send(command: unknown): void };
    await rigOf(acting((ctx) => (kept = ctx))).page([incoming(Open)]);

    expect(() => kept.send(Work({}))).toThrow('after its handler returned');
  });

  it('gets what the last one returned, within a page and across pages', async () => {
    const state = { at: new Date(5), text: '\0\ud800' };
    const seen = [];
    const r = rigOf((given) => seen.push(given) && state, { state: z.object({ at: isoDate, text: z.string() }) });

    await r.page([incoming(Open), incoming(Open)]);
    await r.page([incoming(Open)]);

    expect(seen).toEqual([undefined, state, state]);
    expect(seen[1]).not.toBe(state);
  });
});

describe('upgrades', () => {
  const upgrades = [({ v0 }) => ({ v1: `${v0}1` }), ({ v1 }) => ({ text: `${v1}2` })];

  async function load(stored, upgradeCount) {
    const r = rigOf((state) => state, { upgrades });
    r.store.instances.set('k', { state: JSON.stringify(stored), upgradeCount, ended: false, version: 1 });
    return r.page([incoming(Open), incoming(Open)]);
  }

  it.each([
    [0, { v0: '0' }],
    [1, { v1: '01' }],
    [2, { text: '012' }],
  ])('give a row that has had %i the rest, once', async (count, stored) => {
    expect((await load(stored, count)).saved).toMatchObject({ state: '{"text":"012"}', upgradeCount: 2 });
  });

  it.each([
    [3, {}, 'has had 3 upgrades'],
    [2, { text: 1 }, 'add to "upgrades"'],
  ])('leave a row alone that this code cannot read (%i, %j)', async (count, stored, message) => {
    expect(await load(stored, count)).toMatchObject({
      saved: null,
      failures: [{ error: { message: expect.stringContaining(message) } }],
    });
  });
});
