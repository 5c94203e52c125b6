import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openPg } from '../../../lib/storage/drivers/pg/open.js';
import { createDatabase, describePostgres } from '../../support/database.js';

/** A driver whose one connection has had a transaction, so that the next can be lazy. */
async function warmed(options = {}) {
  const db = await createDatabase();
  await db.query('create table booked (note text unique deferrable initially deferred)');
  const pool = new pg.Pool({ connectionString: db.url, max: 1, ...options });
  let client: pg.PoolClient;
  pool.once('acquire', (acquired) => {
    client = acquired;
  });
  const driver = openPg(pool);
  onTestFinished(() => driver.close().then(() => pool.end()));
  await (await driver.begin(5000)).commit();
  const booked = async () => (await db.query('select note from booked order by 1')).map(({ note }) => note);
  return { client, driver, booked, begin: () => driver.begin(5000, undefined, true) };
}

const BOOK = 'insert into booked values ($1)';

describePostgres('a lazy transaction over pg', () => {
  it.each([{}, { pipeline: true }])(
    'takes two round trips, with its time limits in force and its session reset, on a pool with %j',
    async (options) => {
      const { client, driver, begin, booked } = await warmed(options);
      const calls = vi.spyOn(client, 'query');

      const tx = await begin();
      const first = await tx.queryForUser(
        `select current_setting('statement_timeout') as time, set_config('work_mem', '77kB', false) as memory, $1::int as n`,
        [7],
      );
      await tx.runLast(BOOK, ['last']);
      await tx.commit();

      expect([calls.mock.calls.length, first, await booked()]).toEqual([
        2,
        { rows: [{ time: '5s', memory: '77kB', n: 7 }], rowCount: 1 },
        ['last'],
      ]);
      expect((await driver.query('show work_mem')).rows).not.toEqual([{ work_mem: '77kB' }]);
    },
  );

  it('lets no statement commit by itself, whatever its values', async () => {
    const { begin, booked } = await warmed();
    const circular = {};
    Object.assign(circular, { circular });
    for (const values of [undefined, null, 0, 'text', [circular]]) {
      const tx = await begin();
      await tx.sendAsPg({ text: `insert into booked values ('first')`, values }).catch(() => {});
      await tx.queryForUser(BOOK, ['second']);
      await tx.rollback();
    }
    expect(await booked()).toEqual([]);
  });

  it("gives a first statement's error the stack of its caller", async () => {
    const tx = await (await warmed()).begin();
    async function handlerWithTypo() {
      await tx.queryForUser('insrt');
    }
    const error = await handlerWithTypo().catch((thrown) => thrown);
    await tx.rollback();
    expect(error).toMatchObject({ code: '42601', stack: expect.stringContaining('handlerWithTypo') });
  });

  it('runs nothing once its begin has been refused', async () => {
    const { client, begin, booked } = await warmed();
    const { parse } = client.connection;
    vi.spyOn(client.connection, 'parse').mockImplementationOnce(() =>
      parse.call(client.connection, { text: 'refused' }),
    );

    const tx = await begin();
    for (const note of ['first', 'second'])
      await expect(tx.queryForUser(BOOK, [note])).rejects.toMatchObject({ code: 'database-unavailable' });
    await expect(tx.commit()).rejects.toMatchObject({ code: 'database-unavailable' });

    expect(await booked()).toEqual([]);
  });

  it('tells a last statement that fails from a commit that is refused, and stores neither', async () => {
    const { begin, booked } = await warmed();
    const failing = await begin();
    await failing.queryForUser(BOOK, ['a']);
    await expect(failing.runLast('select 1 / $1::int', ['0'])).rejects.toMatchObject({ code: '22012' });
    await failing.rollback();

    const refused = await begin();
    await refused.queryForUser(BOOK, ['b']);
    await refused.runLast(BOOK, ['b']);
    await expect(refused.commit()).rejects.toMatchObject({ code: '23505' });
    await refused.rollback();

    expect(await booked()).toEqual([]);
  });
});
