import { randomUUID } from 'node:crypto';
import { expect, inject, it, onTestFinished } from 'vitest';
import * as sagaline from '../../lib/index.js';
import { check } from '../../lib/replay/check.js';
import { openDriver } from '../../lib/storage/drivers/open-driver.js';
import { DATA_API_URL } from '../support/aws/data-api.js';
import { useAws } from '../support/aws/use-aws.js';
import { byDialect, createAppDatabase, describePostgres, describeServer } from '../support/database.js';
import { embeddedUrl } from '../support/embedded.js';
import { open } from '../support/engine.js';
import { fixtureApp } from '../upgrade/fixture/app.js';
import { createFirstRelease } from '../upgrade/support.js';
import { Noted, Opened, scriptedApp } from './scripted.app.js';
import { checkAll, counts, exported, NOTHING, reading, runExported } from './support.js';

// In two parts, or Vitest would obey it here.
const DIRECTIVE = ['@vitest', 'environment'].join('-');
/** It would end a string, a comment or a line, or mean something to a test runner, if it were not kept as data. */
const AWKWARD = `'"\`\${1}\\\n\r\u2028*/ // ${DIRECTIVE} jsdom\u001b[2J`;

/** Call it before the database is made, so that the role is dropped after it. Gives the role's URL. */
function prepareReader() {
  const role = `reader_${randomUUID().slice(0, 8)}`;
  onTestFinished(async () => {
    const server = await openDriver(inject('serverUrl'));
    await server.query(`drop user ${role}`).finally(() => server.close());
  });
  return async (db) => {
    const client = await db.client();
    const url = Object.assign(new URL(db.url), { username: role, password: 'secret' });
    const statements = byDialect({
      postgres: [
        `create user ${role} password 'secret'`,
        `grant select on all tables in schema public to ${role}`,
        `alter role ${role} set default_transaction_read_only = on`,
      ],
      mysql: [`create user ${role} identified by 'secret'`, `grant select on ${url.pathname.slice(1)}.* to ${role}`],
    });
    for (const statement of statements) await client.query(statement);
    return url.href + byDialect({ postgres: '', mysql: '?allowPublicKeyRetrieval=true' });
  };
}

const STUCK = `stuck ${AWKWARD.replace(/\p{Cc}/gu, '')}`;

/** Leaves a healthy instance whose steps are larger than a response of the Data API, a stuck one, and an unread event. */
async function fill(database) {
  const connection = await sagaline.connect(scriptedApp(), { database });
  const text = JSON.parse(`{"__proto__":{"a":1},${JSON.stringify(AWKWARD)}:${JSON.stringify(AWKWARD)}}`);
  await connection.publish([
    Opened({ id: 'large', does: ['late'], text: '"é'.repeat(60_000) }),
    Noted({ id: 'large', does: ['book'], text: 'ü"'.repeat(60_000) }),
    Opened({ id: STUCK, does: ['book', 'late'], text }),
    Noted({ id: STUCK, does: ['bug'], text: AWKWARD }),
    Noted({ id: STUCK, does: ['end'] }),
  ]);
  await connection.drain();
  await connection.publish(Noted({ id: 'large', does: [] }));
  await connection.close();
}

async function checkAndExport(database) {
  const app = scriptedApp({ more: { book: () => {} } });
  await reading(app, database, async (engine) => {
    const report = await check(engine);
    expect(report).toMatchObject({ unfit: [], replayed: 3, unreplayable: 0 });
    expect(counts(report.differences)).toEqual({ 'Opened Book': 1, 'Noted Book': 1 });

    const healthy = await exported(engine, 'order', 'large');
    await runExported(healthy, scriptedApp());
    await expect(runExported(healthy, app)).rejects.toThrow(/to deeply equal/);

    const stuck = await exported(engine, 'order', STUCK);
    expect(stuck).not.toMatch(new RegExp(`${DIRECTIVE}|[\r\u2028]`));
    await expect(runExported(stuck, scriptedApp())).rejects.toThrow('no price for "tea"');
    await runExported(stuck, scriptedApp({ isMended: true }));
  });
}

describeServer('on a server', () => {
  it('checks and exports with a role that can only read', async () => {
    const readerOf = prepareReader();
    const db = await createAppDatabase();
    await fill(db.url);
    await checkAndExport(await readerOf(db));
  });

  it("replays the first release's history where it can, and exports each of its instances", async () => {
    const db = await createFirstRelease({ rows: true });
    const { app } = fixtureApp(sagaline);
    await expect(checkAll(app, db)).rejects.toThrow('Apply the output of "sagaline schema --from 1" first');
    await open(app, db);
    const [{ steps }] = await db.query('select count(*) as steps from sagaline_history');

    expect(await checkAll(app, db)).toMatchObject({ ...NOTHING, replayed: Number(steps), unstable: [] });

    // The first release recorded no clock, so no step that reads it can be trusted.
    const withClock = app.sagas.map((saga) => {
      const readClock = (handler) => (state, data, ctx) => ctx.now && handler(state, data, ctx);
      const bindings = saga['~spec'].bindings.map((each) => ({ ...each, handler: readClock(each.handler) }));
      return { ...saga, '~spec': { ...saga['~spec'], bindings } };
    });
    const [{ applied }] = await db.query('select count(*) as applied from sagaline_history where skipped is null');
    expect(await checkAll({ ...app, sagas: withClock }, db)).toMatchObject({
      differences: [],
      unreplayable: Number(applied),
    });

    const upgrades = [({ notes }) => ({ notes: notes.map((note) => `${note}!`) })];
    const upgraded = { ...app, sagas: app.sagas.map((saga) => ({ ...saga, '~spec': { ...saga['~spec'], upgrades } })) };
    const report = await checkAll(upgraded, db);
    expect(report.differences.reduce((sum, { count }) => sum + count, 0)).toBe(Number(applied));

    await reading(app, db, async (engine) => {
      for (const id of ['active', 'ended', 'overdue', 'command-dead-lettered', 'dead-lettered', 'retrying'])
        await runExported(await exported(engine, 'order', id), app);
      const broken = fixtureApp(sagaline, { isBroken: true }).app;
      await expect(runExported(await exported(engine, 'order', 'dead-lettered'), broken)).rejects.toThrow(
        'broken for good',
      );
    });
  });
});

describePostgres('elsewhere', () => {
  it('works over the Data API, with a role that can only read', async () => {
    const readerOf = prepareReader();
    const db = await createAppDatabase();
    await fill(db.url);
    await useAws({ ...db, url: await readerOf(db) });
    await checkAndExport(DATA_API_URL);
  });

  it('works on the embedded database', async () => {
    const url = embeddedUrl();
    await fill(url);
    await checkAndExport(url);
  });
});
