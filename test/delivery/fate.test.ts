import { saga } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { byId, Close, incoming, Open, Reopen, Reply, rig, Step } from './rig.js';

const record = (seen = [], _, ctx) => [...seen, ctx.message.type];
const close = (seen, _, ctx) => {
  ctx.end();
  return record(seen, _, ctx);
};
const base = saga('test', { state: z.array(z.string()), deadlines: {} }).on(Close, byId, close);
const opens = base.start(Open, byId, record);
const standard = opens.on(Step, byId, record).on(Reply, byId, record);
const all = (...events) => events.map((each) => incoming(each));

describe('a follow-up without an instance', () => {
  it.each([
    ['its own topic alone carries starts', standard, {}, Step],
    ['it has ifMissing: skip', opens.on(Reply, { ...byId, ifMissing: 'skip' }, record), {}, Reply],
    ['start-timeout is 0', standard, { 'start-timeout': 0 }, Reply],
  ])('is skipped at once when %s', async (_, definition, settings, type) => {
    const r = rig(definition, settings);

    const { steps, saved } = await r.page(all(type));

    expect(steps).toMatchObject([{ skipped: 'no-instance', orphan: true }]);
    expect([saved, r.queue()]).toEqual([null, []]);
  });

  it('is held when another topic carries starts, and applied in order after the start', async () => {
    const r = rig(standard);
    const [first, second] = all(Reply, Reply);

    await r.page([first, second], { now: 1000 });
    expect(r.queue()).toMatchObject([
      { status: 'failed', reason: 'awaiting-start', attempts: 0, dueAt: 61_000, afterBarrier: true },
      { status: 'waiting', reason: 'behind-earlier', dueAt: null },
    ]);
    const { steps } = await r.page(all(Open, Step));

    expect(r.state()).toEqual(['Open', 'Reply', 'Reply', 'Step']);
    expect(steps.slice(1, 3).map(({ message }) => message.id)).toEqual([first.id, second.id]);
  });

  it('with ifMissing: hold, lets a start on its own topic go first but no other event', async () => {
    const r = rig(opens.on(Step, { ...byId, ifMissing: 'hold' }, record));

    await r.page(all(Step, Close));
    await r.page(all(Open));

    expect(r.state()).toEqual(['Open', 'Step', 'Close']);
  });

  it('expires only past a barrier taken after the timeout, counted from when it was first held', async () => {
    const r = rig(standard);
    await r.page(all(Reply), { now: 1000 });

    await r.page([], { now: 500_000, passedAt: 61_000 });
    expect(r.steps).toEqual([]);
    const { failures } = await r.page([], { now: 500_000, passedAt: 61_001 });

    expect([r.steps, r.queue(), failures]).toEqual([['Reply: start-timeout'], [], []]);
  });

  it('does not expire while its start is failing', async () => {
    const flaky = base.on(Reply, byId, record).start(Open, byId, (seen, _, ctx) => {
      if (ctx.attempt === 1) throw new Error('not yet');
      return record(seen, _, ctx);
    });
    const r = rig(flaky, { 'retry.initial-delay': '1h', 'retry.max-delay': '1h' });
    await r.page(all(Reply, Open));

    await r.page([], { now: 120_000, passedAt: 120_000 });
    await r.page([], { now: 3_600_000, passedAt: 3_600_000 });

    expect(r.steps).toEqual(['Open', 'Reply']);
  });
});

describe('a start', () => {
  it('applies to the instance that is there', async () => {
    const r = rig(standard);

    await r.page(all(Open, Open));

    expect(r.state()).toEqual(['Open', 'Open']);
  });
});

describe('an event for an ended instance', () => {
  it('is skipped, even a start', async () => {
    const r = rig(standard);

    await r.page(all(Open, Close, Step, Reply, Open));

    expect(r.steps).toEqual(['Open', 'Close', 'Step: ended', 'Reply: ended', 'Open: ended']);
  });

  it('goes to afterEnd, and the instance stays ended', async () => {
    const r = rig(standard.afterEnd(Reply, byId, (seen) => [...seen, 'late']));
    await r.page(all(Open, Reply, Close));

    const { saved } = await r.page(all(Reply));

    expect([r.state(), saved.ended]).toEqual([['Open', 'Reply', 'Close', 'late'], true]);
  });

  it('is skipped while the instance is active if only afterEnd takes it', async () => {
    const r = rig(opens.afterEnd(Step, byId, record));

    await r.page(all(Open, Step));

    expect(r.steps).toEqual(['Open', 'Step: not-ended']);
  });
});

describe('restart', () => {
  const restarts = base.start(Open, { ...byId, restart: true }, record).on(Reply, byId, record);

  it('begins a fresh instance once the last has ended, and not before', async () => {
    const r = rig(restarts);
    await r.page(all(Open, Open, Close));
    expect(r.state()).toEqual(['Open', 'Open', 'Close']);

    const { saved } = await r.page(all(Open));

    expect([r.state(), saved.ended]).toEqual([['Open'], false]);
  });

  it('gets a follow-up from another topic that outran it', async () => {
    const r = rig(restarts);

    await r.page(all(Open, Close, Reply), { now: 10, passedAt: 5 });
    await r.page(all(Open), { now: 20, passedAt: 5 });

    expect(r.state()).toEqual(['Open', 'Reply']);
  });

  it('leaves that follow-up to the ended instance once a barrier shows that no restart came', async () => {
    const r = rig(restarts.afterEnd(Reply, byId, (seen) => [...seen, 'late']));

    await r.page(all(Open, Close, Reply), { now: 10 });
    await r.page([], { now: 20, passedAt: 11 });

    expect(r.state()).toEqual(['Open', 'Close', 'late']);
  });

  it('does not hold a follow-up on its own topic', async () => {
    const r = rig(standard.start(Reopen, { ...byId, restart: true }, record));

    await r.page(all(Open, Close, Reply));

    expect(r.steps.at(-1)).toBe('Reply: ended');
  });
});
