import { expect, it } from 'vitest';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { openRecorder, range } from '../../support/engine.js';
import { began } from '../../support/recorder.js';

const never = () => new Promise(() => {});

describeServer('retries of saga handlers', () => {
  it('leave the last slot to a healthy instance while they hang', async () => {
    const hanging = new Set();
    const on = async (note, ctx) => {
      if (note !== 'hang') return;
      if (ctx.attempt === 1) throw new Error('down');
      hanging.add(ctx.sagaId);
      await never();
    };
    const shop = await openRecorder(await createAppDatabase(), { on }, { 'saga.consumer.handler-timeout': '1h' });
    await shop.publish(range(20).map((n) => began(n, 'hang')));
    shop.start();
    await expect.poll(() => hanging.size).toBeGreaterThanOrEqual(3);

    await shop.publish(began('healthy'));

    await expect.poll(() => shop.seen('healthy'), { timeout: 15_000 }).toEqual(['began']);
    expect(hanging.size).toBe(3);
  });

  it('still run when there is one slot', async () => {
    const on = async (_, ctx) => {
      if (ctx.attempt === 1) throw new Error('down');
    };
    const shop = await openRecorder(await createAppDatabase(), { on }, { 'saga.consumer.concurrency-limit': 1 });
    await shop.publish([began('a'), began('b')]);

    await shop.drain();

    expect([await shop.seen('a'), await shop.seen('b')]).toEqual([['began'], ['began']]);
  });
});
