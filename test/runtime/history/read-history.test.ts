import { expect, it } from 'vitest';
import { NonRetryableError } from '../../../lib/index.js';
import { readHistory } from '../../../lib/runtime/history/read-history.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { openLoops, openRecorder, range } from '../../support/engine.js';
import { began, closed, Do, noted } from '../../support/recorder.js';

describeServer('reading history', () => {
  it('gives each step with what its handler was given, across batches and instances', async () => {
    const db = await createAppDatabase();
    const given = [];
    const on = (note, ctx, state) => {
      if (note === 'flaky' && ctx.attempt === 1) throw new Error('Not yet.');
      if (ctx.sagaId === 'é') given.push({ ...ctx.message, now: ctx.now.getTime(), attempt: ctx.attempt, state });
      if (note === 'flaky') ctx.schedule('timeout', 0, { key: 'a "key"', data: 'late' });
      if (note === 'timeout:late') ctx.send(Do({ note: 'charge' }));
    };
    const run = () => Promise.reject(new NonRetryableError('no'));
    const app = await openRecorder(db, { on, run, compensates: true, afterEnd: true });
    await app.publish([
      began('é'),
      noted('é', 'flaky', { metadata: { correlationId: 'c' } }),
      began('z'),
      began('long'),
    ]);
    await app.publish(range(20).map((n) => noted('long', `${n}`.repeat(2000))));
    app.start();
    await expect.poll(() => app.seen('é')).toContain('failed:charge');
    await app.publish([closed('é'), noted('é', 'after')]);
    await expect.poll(() => app.seen('é')).toContain('after');
    const { storage } = (await openLoops(db, app.app)).engine;

    const all = [];
    for await (const step of readHistory(storage, 'recorder', ['é', 'z', 'nobody', 'long'])) all.push(step);

    expect(all.map(({ sagaId }) => sagaId)).toEqual([...Array(21).fill('long'), 'z', ...Array(6).fill('é')]);
    const steps = all.slice(22);
    expect(
      steps.map(({ message: { id, type, topic, position, time, metadata }, detail, before }) => ({
        id,
        type,
        topic,
        position: topic === 'command-failure' ? null : position,
        time: new Date(time),
        metadata: JSON.parse(metadata),
        now: detail.now,
        attempt: detail.attempt ?? 1,
        state: before ? JSON.parse(before.json) : undefined,
      })),
    ).toEqual(given);
    expect(steps[1].detail.scheduled).toMatchObject([{ name: 'timeout', key: 'a "key"', data: 'late' }]);
    expect(steps[2].message).toMatchObject({ key: 'a "key"', data: '"late"' });
    expect(JSON.parse(steps[3].message.data)).toMatchObject({ data: '{"note":"charge"}', refused: true });
    expect(steps.map(({ detail }) => detail.afterEnd ?? false)).toEqual([false, false, false, false, false, true]);
    expect(steps[5].after).toEqual({ json: JSON.stringify({ seen: await app.seen('é') }), upgradeCount: 0 });
  });
});
