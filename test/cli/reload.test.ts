import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { createFolder, runCli, startCli } from '../support/cli.js';
import { createDatabase, describePostgres } from '../support/database.js';

const APP = `
import { defineApp, event, saga } from 'sagaline';
import * as z from 'zod';
import { word } from './word.mjs';
const Said = event('Said', z.object({ id: z.string() }));
const echo = saga('echo', { state: z.array(z.string()) }).start(Said, { sagaId: 'id' }, (words = []) => [...words, word]);
export default defineApp({ name: 'echo', topics: { capture: [Said] }, sagas: [echo] });`;
const SAID = '{"type":"Said","data":{"id":"a"}}';

describePostgres('dev', () => {
  it('reloads when the app, an import or the settings change, and outlives a broken edit', async () => {
    const cwd = createFolder();
    const save = (file, text) => writeFileSync(join(cwd, file), text);
    symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
    save('sagaline.app.ts', APP);
    save('word.mjs', "export const word = 'one';");
    save('events.jsonl', SAID);
    const { url: database } = await createDatabase();
    const dev = startCli(['dev', '--port', '0', '--events', 'events.jsonl', '--database', database], { cwd });
    const url = await dev.url();
    const get = (path) => fetch(url + path).then((response) => response.json());
    const words = async () => (await get('/actuator/sagas/echo/instance?id=a')).state;
    const untilLoaded = (count) => expect.poll(() => dev.output.stdout.split(url).length - 1).toBe(count);
    await expect.poll(words).toEqual(['one']);

    save('word.mjs', 'export const word = ;');
    await expect.poll(() => dev.output.stderr).toMatch(/cannot be loaded.*runs on as it was/s);
    expect(await words()).toEqual(['one']);

    save('word.mjs', "export const word = 'two';");
    await untilLoaded(2);
    await fetch(`${url}/events`, { method: 'POST', body: SAID, headers: { 'content-type': 'application/json' } });
    await expect.poll(words).toEqual(['one', 'two']);

    // Only the database can refuse this one, so the old version has stopped by then.
    save('sagaline.yaml', 'saga.consumer.partitions: 3');
    await expect.poll(() => dev.output.stderr).toMatch(/16 partitions.*not running/s);
    save('sagaline.yaml', 'saga.consumer.partitions: 16');
    await untilLoaded(3);

    expect((await dev.stop()).code).toBe(0);
  }, 120_000);

  it('exits when the app is broken from the first', async () => {
    const cwd = createFolder();
    writeFileSync(join(cwd, 'sagaline.app.ts'), 'export default ;');

    expect(await runCli(['dev'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot be loaded'),
    });
  });
});
