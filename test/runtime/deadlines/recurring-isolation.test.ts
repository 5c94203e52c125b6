import { setImmediate as tick } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runIsolated } from '../../../lib/runtime/crashes/isolation.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { gate, openLoops } from '../../support/engine.js';
import { recorderApp } from '../../support/recorder.js';
import { lastYears, missYears, publishedYears, yearly } from '../../support/recurring.js';

async function openDue(before, settings) {
  const db = await createAppDatabase();
  const worker = await openLoops(db, recorderApp({ app: { recurring: [yearly({}, before)] } }), settings);
  await missYears(db, 1);
  return { ...worker, db };
}

// If it killed the process then, the isolated handler would be blamed.
describeServer("a recurrence's function", () => {
  it('waits for an isolated handler, keeping its claim and spending none of its time', async () => {
    const run = vi.fn();
    const { db, step, lines } = await openDue(run, {
      'saga.deadlines.lease-timeout': '1s',
      'commands.handler-timeout': '200ms',
    });
    const isolated = gate();
    onTestFinished(isolated.open);
    void runIsolated(isolated.pass);
    const stored = async () => (await db.query('select revision from sagaline_recurrences'))[0];
    const before = Number((await stored()).revision);

    await step('deadlines');
    await expect.poll(async () => Number((await stored()).revision)).toBeGreaterThan(before + 1);
    expect(run).not.toHaveBeenCalled();
    isolated.open();

    await expect.poll(() => publishedYears(db)).toEqual(lastYears(1));
    expect(lines.filter(({ level }) => level === 'warn')).toEqual([]);
  });

  it('is waited for by an isolated handler, until its attempt is given up', async () => {
    const hanging = gate();
    const { step, loops } = await openDue(hanging.pass, {});
    await step('deadlines');
    await hanging.entered;
    const handler = vi.fn();

    const isolated = runIsolated(handler);
    await tick();
    expect(handler).not.toHaveBeenCalled();
    await loops.deadlines.stop();

    await isolated;
    expect(handler).toHaveBeenCalledOnce();
  });
});
