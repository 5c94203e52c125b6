import { mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { handle, saga } from '../../../lib/index.js';
import { byDialect, createAppDatabase, describeServer, server } from '../../support/database.js';
import { open, outbox } from '../../support/engine.js';
import { readBlocks } from '../../support/markdown.js';
import { Began, began } from '../../support/recorder.js';

const folder = resolve(`.cache/own-tables-${server}`);
mkdirSync(folder, { recursive: true });
for (const { file, code } of readBlocks('docs/own-tables.md', 'ts')) writeFileSync(`${folder}/${file}`, code);
const load = (name) => import(`${folder}/${name}.ts`);

async function mysqlHandlers({ Correct }) {
  const [{ issue }, { kyselyOn }] = [await load('drizzle-on-mysql'), await load('kysely-on-mysql')];
  const correct = handle(Correct, async ({ id, cents }, ctx) => {
    const db = kyselyOn(ctx);
    expect(await db.selectFrom('invoices').selectAll().execute()).toEqual([{ id, cents: 5 }]);
    expect(await db.updateTable('invoices').set({ cents }).execute()).toMatchObject([{ numUpdatedRows: 1n }]);
    await expect(db.transaction().execute(async () => {})).rejects.toThrow('one transaction already');
  });
  return [issue, correct];
}

describeServer('the page on own tables', () => {
  it("has Drizzle and Kysely write in the command's transaction", async () => {
    const [db, orms, { default: app }] = [await createAppDatabase(), await load('with-orms'), await load('migrations')];
    const { Issue, Correct } = orms;
    const sender = saga('sender', { state: z.null(), sends: [Issue, Correct] }).start(
      Began,
      { sagaId: 'id' },
      (_, __, ctx) => {
        ctx.send(Issue({ id: `it's?`, cents: 5 }));
        ctx.send(Correct({ id: `it's?`, cents: 7 }));
        return null;
      },
    );
    const handlers = await byDialect({ postgres: () => app.commands, mysql: mysqlHandlers })(orms);
    // A write that outlived its attempt would fail the second.
    const commands = handlers.map(({ command, '~spec': { run } }) =>
      handle(command, async (data, ctx) => {
        await run(data, ctx);
        if (ctx.attempt === 1) throw new Error('Once more');
      }),
    );
    const settings = { 'commands.retry': { 'max-attempts': 2, 'initial-delay': '1ms' } };
    const billing = await open({ ...app, topics: { capture: [Began] }, sagas: [sender], commands }, db, settings);

    await billing.publish(began('k'));
    await billing.drain();

    expect(await outbox(db)).toEqual([]);
    expect(await db.query('select * from invoices')).toEqual([{ id: `it's?`, cents: 7 }]);
  });
});
