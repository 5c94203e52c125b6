import { saga } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { recheckDelay, waitsFor } from '../../lib/delivery/deadline-order.js';
import { byId, incoming, Open, Reply, rig } from './rig.js';

const actions = {
  set: (ctx) => ctx.schedule('timer', '1s', { data: 'first' }),
  move: (ctx) => ctx.schedule('timer', new Date(9000), { data: 'moved' }),
  keyed: (ctx) => ctx.schedule('timer', '2s', { data: 'keyed', key: 42 }),
  cancel: (ctx) => ctx.cancel('timer'),
  cancelKeyed: (ctx) => ctx.cancel('timer', { key: '42' }),
  end: (ctx) => ctx.end(),
};
const act = (fired = [], { note }, ctx) => {
  for (const name of note.split(' ')) actions[name](ctx);
  return fired;
};
const timed = saga('test', { state: z.array(z.string()), deadlines: { timer: z.string() } })
  .start(Open, { ...byId, restart: true }, act)
  .afterEnd(Reply, byId, act)
  .onDeadline('timer', (fired, data) => [...fired, data]);

const doing = (note, type = Open) => incoming(type, { id: 'k', note });
const pending = (r) => r.store.allDeadlines().map(({ data, dueAt }) => `${JSON.parse(data)} at ${dueAt}`);

/** A rig whose deadline has been read, as the lease holder reads one that is due. */
async function claimed() {
  const r = rig(timed);
  const [deadline] = (await r.page([doing('set')])).scheduled;
  return { r, deadline: { ...deadline, topic: 'deadline', position: null, time: deadline.dueAt } };
}

describe('a deadline', () => {
  it.each([
    ['set move', ['moved at 9000']],
    ['set cancel', []],
    ['cancel set', ['first at 1000']],
    ['set keyed', ['first at 1000', 'keyed at 2000']],
    ['set keyed cancel', ['keyed at 2000']],
    ['set keyed cancelKeyed', ['first at 1000']],
    ['set keyed end', []],
  ])('after "%s" leaves %j, in one handler, one page or several', async (note, expected) => {
    const [handler, page, pages] = [rig(timed), rig(timed), rig(timed)];
    const events = note.split(' ').map((each) => doing(each));

    await handler.page([doing(note)]);
    await page.page(events);
    for (const each of events) await pages.page([each]);

    expect([handler, page, pages].map(pending)).toEqual([expected, expected, expected]);
  });

  it('is removed by the commit in which it takes effect', async () => {
    const { r, deadline } = await claimed();

    const { consumed } = await r.page([deadline]);

    expect([consumed, r.state(), pending(r)]).toEqual([[deadline], ['first'], []]);
  });

  it.each(['cancel', 'move', 'end'])('does not fire after an earlier "%s" in its page', async (note) => {
    const { r, deadline } = await claimed();

    const { consumed, failures } = await r.page([doing(note), deadline]);

    expect([r.steps.at(-1), r.state(), consumed, failures]).toEqual(['timer: cancelled', [], [], []]);
  });

  it('does not fire from its queue once it has been moved', async () => {
    const { r, deadline } = await claimed();
    await r.page([doing('move')]);
    r.enqueue(deadline);

    await r.page();

    expect([r.steps.at(-1), pending(r)]).toEqual(['timer: cancelled', ['moved at 9000']]);
  });

  it('does not carry over to a restart, whose own deadline stays', async () => {
    const { r } = await claimed();

    await r.page([doing('end'), doing('keyed')]);

    expect(pending(r)).toEqual(['keyed at 2000']);
  });

  it('cannot be scheduled by afterEnd', async () => {
    const r = rig(timed);

    await r.page([doing('end'), doing('set', Reply)], { passedAt: 1 });

    expect(r.queue()).toMatchObject([{ error: expect.stringContaining('An ended instance cannot schedule') }]);
  });

  it('that is no longer declared fails, and is kept', async () => {
    const { r, deadline } = await claimed();
    const { rules } = rig(saga('test', { state: z.array(z.string()) }).start(Open, byId, act));
    Object.assign(r.rules, rules);

    await r.page([deadline]);

    expect(r.queue()).toMatchObject([{ error: expect.stringContaining('no longer declared') }]);
    expect(pending(r)).toHaveLength(1);
  });
});

describe('a due deadline', () => {
  const heads = { 'event-store': 5, capture: 5 };
  const clear = { hasCommands: false, barrier: { at: 0, heads }, checkpoints: heads, hasUndelivered: false };

  it.each([
    [null, {}],
    ['commands', { hasCommands: true, barrier: null, hasUndelivered: true }],
    ['earlier-deadline', { hasEarlier: true }],
    ['barrier', { barrier: null }],
    ['barrier', { checkpoints: { ...heads, capture: 4 }, hasUndelivered: true }],
    ['undelivered', { hasUndelivered: true }],
  ])('waits for %s given %j, unless independent', (expected, facts) => {
    expect(waitsFor({ deadlineOrder: 'after-events' }, { ...clear, ...facts })).toBe(expected);
    expect(waitsFor({ deadlineOrder: 'independent' }, { ...clear, ...facts })).toBeNull();
  });

  it('is looked at less often the longer it has waited, but at least every 30 seconds', () => {
    expect([0, 50_000, 1e9].map((waited) => recheckDelay(waited, 1000))).toEqual([1000, 5000, 30_000]);
  });
});
