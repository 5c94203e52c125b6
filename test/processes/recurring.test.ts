import { spawn } from 'node:child_process';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { build } from 'esbuild';
import { expect, it, onTestFinished } from 'vitest';
import { createAppDatabase, describeServer } from '../support/database.js';
import { openRecorder } from '../support/engine.js';
import { lastYears, missYears, publishedYears, yearly } from '../support/recurring.js';

const settings = { 'saga.consumer.lease-timeout': '1s', 'saga.deadlines.lease-timeout': '1s' };

describeServer('three workers with a recurrence', () => {
  it('publish each occurrence exactly once and in order, wherever one is killed', async () => {
    await mkdir('.cache', { recursive: true });
    const folder = await mkdtemp('.cache/worker-');
    onTestFinished(() => rm(folder, { recursive: true }));
    const bundling = { bundle: true, format: 'esm', platform: 'node', packages: 'external', splitting: true } as const;
    await build({ entryPoints: ['test/processes/recurring-worker.ts'], outdir: folder, ...bundling });
    const db = await createAppDatabase();
    await openRecorder(db, { app: { recurring: [yearly()] } });
    await missYears(db, 50);

    const points = ['function', 'before the events', 'before the commit', 'after the commit'];
    const deaths = [];
    let isOver = false;
    // Each dies at some point until all points have had their death, so one that lives cannot take all the work.
    function start(diesAt) {
      const options = JSON.stringify({ database: db.url, settings, diesAt });
      const child = spawn(process.execPath, [`${folder}/recurring-worker.js`, options], { stdio: 'inherit' });
      onTestFinished(() => {
        isOver = true;
        child.kill('SIGKILL');
      });
      child.on('close', (_code, signal) => {
        if (isOver) return;
        deaths.push(`${signal} ${diesAt}`);
        if (deaths.length === 1) start(points[3]);
        if (deaths.length === points.length) for (let count = 0; count < 3; count++) start(null);
      });
    }
    for (const point of points.slice(0, 3)) start(point);

    await expect
      .poll(() => deaths.toSorted(), { timeout: 50_000 })
      .toEqual(points.map((point) => `SIGKILL ${point}`).sort());
    await expect.poll(async () => (await publishedYears(db)).at(-1)).toBe(lastYears(1)[0]);
    expect(await publishedYears(db)).toEqual(lastYears(50));
  }, 90_000);
});
