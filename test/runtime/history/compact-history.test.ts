import { expect, it } from 'vitest';
import { byDialect, createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, range } from '../../support/engine.js';
import { Changed, idOf, listsApp, pagesOf, shownStates, stepsOf } from './lists.js';

/** docs/history.md has its figures from a run with SAGALINE_TEST_HISTORY_SCALE=1. */
const SCALE = Number(process.env.SAGALINE_TEST_HISTORY_SCALE ?? 0.06);

const kinds = async (db, id) =>
  (await db.query('select state from sagaline_history where saga_id = $1 order by seq', [id]))
    .map(({ state }) => (state === null ? 'd' : 'W'))
    .join('');

describeServer('compact history', () => {
  it.each([
    { name: 'appends', count: 2000 * SCALE, megabytes: 4 },
    { name: 'removals', count: 5000 * SCALE, megabytes: 10 },
  ])('grows with the number of $name, and shows every state whole', { timeout: 600_000 }, async (target) => {
    const { name, count, megabytes } = target;
    const db = await createAppDatabase();
    const app = listsApp();
    const [connection, { engine, settle }] = [await open(app, db), await openLoops(db, app)];
    const ids = range(count).map(idOf);
    // Removed from all over the list.
    const order = name === 'appends' ? ids : ids.toSorted();
    await connection.publish([
      Changed({ id: 'a', add: name === 'appends' ? [] : ids }),
      ...order.map((id) => Changed({ id: 'a', ...(name === 'appends' ? { add: [id] } : { remove: id }) })),
    ]);
    await settle('consumer');

    // Uncompressed, with an allowance for the other columns and the indexes. A small table on disk is mostly empty pages.
    const [{ bytes }] = await db.query(
      'select sum(coalesce(octet_length(state), octet_length(delta)) + octet_length(detail) + 300) as bytes from sagaline_history',
    );
    expect(Number(bytes)).toBeLessThan(megabytes * 1e6 * SCALE);

    const startedAt = performance.now();
    let [step, pages] = [count, 0];
    for await (const rows of pagesOf(engine.storage, 'a', 50)) {
      pages++;
      for (const { state } of rows) {
        const done = new Set(order.slice(0, step));
        const left = ids.filter((id) => done.has(id) === (name === 'appends'));
        expect(state).toBe(JSON.stringify({ steps: step-- + 1, ids: left }));
      }
    }
    expect(step).toBe(-1);
    if (SCALE < 1) return;
    const [disk] = await db.query(
      byDialect({
        postgres: `select pg_total_relation_size('sagaline_history') as bytes`,
        mysql: 'select null as bytes',
      }),
    );
    console.log({ name, bytes, onDisk: disk.bytes, pages, msPerPage: (performance.now() - startedAt) / pages });
  });

  it("goes on across the first release's steps, a state that was changed by hand, and an upgrade", async () => {
    const db = await createAppDatabase();
    const seen = [];
    let connection = await open(listsApp({ seen }), db);
    async function change(data) {
      await connection.publish(Changed({ id: 'a', ...data }));
      await connection.drain();
    }
    await change({ add: ['small'] });
    await change({ add: range(100).map(idOf) });
    await change({ add: ['é'] });
    await change({ add: ['old'] });
    // As a worker of the first release writes it.
    await db.query(`update sagaline_history set state = $1, delta = null, detail = null where position = 4`, [
      JSON.stringify(seen.at(-1).after),
    ]);
    await change({ remove: idOf(3) });
    await db.query('update saga_instances set state = $1', [JSON.stringify({ ...seen.at(-1).after, steps: 50 })]);
    await change({ add: ['after the edit'] });
    const upgraded = listsApp({ seen, upgrades: [(state) => ({ ...state, steps: state.steps + 1000 })] });
    connection = await open(upgraded, db);
    await change({ add: ['upgraded'] });

    const { storage } = (await openLoops(db, upgraded)).engine;
    const steps = await stepsOf(storage, 'a');
    expect(await kinds(db, 'a')).toBe('WWdWddd');
    expect(steps.map(({ after }) => JSON.parse(after.json))).toEqual(seen.map(({ after }) => after));
    expect(steps.map(({ after }) => after.upgradeCount)).toEqual([0, 0, 0, null, 0, 0, 1]);
    expect(steps.map(({ before }) => before && JSON.parse(before.json).steps)).toEqual([null, 1, 2, 3, 4, 50, 51]);
    for (const limit of [1, 3]) expect(await shownStates(storage, 'a', limit)).toEqual(seen.map(({ after }) => after));
    const befores = [];
    for await (const [{ before }] of pagesOf(storage, 'a', 1)) befores.unshift(before && JSON.parse(before).steps);
    expect(befores).toEqual([undefined, 1, 2, 3, 4, 50, 51]);
  });

  it("records what an app's own store really gave, and takes another order of keys for no change", async () => {
    const db = await createAppDatabase();
    const seen = [];
    let outside = [];
    const store = ({ findMany, ...builtIn }) => ({
      ...builtIn,
      async find(...args) {
        const found = await builtIn.find(...args);
        return found?.state.ids
          ? { ...found, state: { ids: [...found.state.ids, ...outside], steps: found.state.steps } }
          : found;
      },
    });
    const app = listsApp({ seen, store });
    const [connection, { engine, settle }] = [await open(app, db), await openLoops(db, app)];
    // Together they are more than one read of the last states gives.
    const large = ['x', 'y', 'z'];
    for (const round of range(4)) {
      outside = round === 2 ? ['outside'] : [];
      const add = round === 0 ? range(4000).map(idOf) : [`${round}`];
      await connection.publish([Changed({ id: 'small', add: ['s'] }), ...large.map((id) => Changed({ id, add }))]);
      await settle('consumer');
    }

    for (const id of ['small', ...large]) {
      const steps = await stepsOf(engine.storage, id);
      const parse = (state) => (state ? JSON.parse(state.json) : undefined);
      expect(
        steps.map(({ sagaId, before, after }) => ({ sagaId, before: parse(before), after: parse(after) })),
      ).toEqual(seen.filter(({ sagaId }) => sagaId === id));
      expect(steps.map(({ detail }) => 'before' in detail)).toEqual([false, false, true, false]);
      expect(await kinds(db, id)).toBe(id === 'small' ? 'WWWW' : 'Wddd');
    }
  });
});
