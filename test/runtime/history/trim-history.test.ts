import { expect, it } from 'vitest';
import { localControl } from '../../../lib/control/local.js';
import { trimSteps } from '../../../lib/runtime/history/trim-steps.js';
import { Retention } from '../../../lib/runtime/retention/retention.js';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, range } from '../../support/engine.js';
import { Changed, idOf, listsApp, shownStates, stepsOf } from './lists.js';

const LARGE = range(100).map(idOf);

async function start(options = {}) {
  const db = await createAppDatabase();
  const seen = [];
  const app = listsApp({ seen, ...options });
  const connection = await open(app, db);
  const { engine, settle } = await openLoops(db, app, { 'sagas.list.history.retention': '7d' });
  return {
    db,
    app,
    seen,
    connection,
    engine,
    storage: engine.storage,
    async apply(events) {
      await connection.publish(events);
      await settle('consumer');
    },
    async age() {
      await db.query(`update sagaline_history set recorded_at = recorded_at - interval '8 days'`);
      await db.query(`update sagaline_capture set stored_at = stored_at - interval '8 days'`);
    },
    /** A whole pass, each step by a new worker, as on Lambda. */
    async trim() {
      await db.query('update sagaline_consumers set trim_began_at = null');
      while (await new Retention(engine).step(['list']));
    },
    afters: (id) => seen.filter(({ sagaId }) => sagaId === id).map(({ after }) => after),
  };
}

describeServer('history.retention', () => {
  it("removes the content of active instances' old steps, and nothing that is still needed", async () => {
    const { db, app, seen, connection, engine, storage, apply, age, trim, afters } = await start();
    const ids = ['ended', 'idle', 'large', 'small'];
    await apply([
      ...ids.map((id) => Changed({ id, add: id === 'small' ? ['secret'] : ['secret', ...LARGE] })),
      ...ids.map((id) => Changed({ id, remove: 'secret', say: `secret of ${id}`, end: id === 'ended' }, { id })),
    ]);
    await age();
    await apply(['large', 'large', 'small'].map((id) => Changed({ id, add: ['young'] })));

    await trim();

    const rows = await db.query('select saga_id, state, delta, detail from sagaline_history');
    const holding = rows.filter((row) => JSON.stringify(row).includes('secret'));
    expect([rows.length, holding.map(({ saga_id }) => saga_id)]).toEqual([11, ['ended', 'ended']]);
    expect(await shownStates(storage, 'large', 1)).toEqual([null, null, ...afters('large').slice(2)]);
    expect(await shownStates(storage, 'small', 9)).toEqual([null, null, afters('small')[2]]);
    expect(await shownStates(storage, 'idle', 9)).toEqual([null, afters('idle')[1]]);
    expect((await stepsOf(storage, 'large')).map(({ detail, before }) => [detail.trimmed, before !== null])).toEqual([
      [true, false],
      [true, false],
      [undefined, false],
      [undefined, true],
    ]);

    // The state that the idle one kept goes once no delta can need it.
    await apply(['one', 'two'].map((add) => Changed({ id: 'idle', add: [add] })));
    expect(await shownStates(storage, 'idle', 1)).toEqual([null, ...afters('idle').slice(1)]);
    await age();
    await trim();
    expect(await shownStates(storage, 'idle', 1)).toEqual([null, null, null, afters('idle')[3]]);

    const control = localControl(engine);
    await expect(control.call('redeliver', { type: 'list', messageId: 'small' }, 'ann')).rejects.toThrow(/applied/);
    expect((await control.call('explain', { id: 'small' }, 'ann')).sagas).toMatchObject([
      { fate: 'applied', step: { trimmed: true } },
    ]);
    expect(
      await connection.waitFor(app.sagas[0], 'small', { timeout: '20s', afterEvent: 'small', until: () => true }),
    ).not.toBeNull();

    // A deploy reads again from the lowest checkpoint, which one partition has held at the start.
    const applied = seen.length;
    await db.query('update sagaline_partitions set capture_checkpoint = 0 where partition = 0');
    const deployed = await open(listsApp({ seen, upgrades: [(state) => state] }), db);
    await deployed.publish(Changed({ id: 'small', end: true }));
    await deployed.drain();
    expect(seen.length).toBe(applied + 1);

    await deployed.erase(app.sagas[0], 'small', { reason: 'asked' });
    const events = JSON.stringify(await db.query('select data from sagaline_capture'));
    expect([events.includes('secret of small'), events.includes('secret of large')]).toEqual([false, true]);
  });

  it.each([
    ['the built-in store', undefined],
    ["the app's own store", (builtIn) => builtIn],
  ])('goes through more instances and steps than a batch holds, in %s', async (_, store) => {
    const { db, storage, apply, age, trim, afters } = await start({ store });
    const count = store ? 40 : 210;
    // Their details come to more than one read gives.
    const long = range(4).map((n) => Changed({ id: '1', add: n === 0 ? LARGE : [], say: 'x'.repeat(90_000) }));
    await apply([...range(count).map((n) => Changed({ id: `${n}` })), ...long]);
    await age();
    await apply([Changed({ id: '1', add: ['young'] })]);

    await trim();

    const kept = await db.query(
      `select saga_id from sagaline_history where state is not null or detail not like '%trimmed%'`,
    );
    expect(kept).toEqual([{ saga_id: '1' }]);
    expect((await shownStates(storage, '1', 9)).at(-1)).toEqual(afters('1').at(-1));
  });

  it('leaves a page the state that its delta builds on, when it trims between the read and the commit', async () => {
    const { storage, apply, afters } = await start();
    await apply([Changed({ id: 'a', add: LARGE }), Changed({ id: 'a', add: ['one'] })]);
    const { commitPage } = storage;
    storage.commitPage = async (commit) => {
      await trimSteps(storage, 'list', ['a'], Date.UTC(9000, 0));
      storage.commitPage = commitPage;
      return commitPage(commit);
    };

    await apply([Changed({ id: 'a', add: ['two'] })]);

    expect(await shownStates(storage, 'a', 1)).toEqual([null, ...afters('a').slice(1)]);
  });

  it("leaves later steps their states, when a frozen worker goes on after its successor's trim", async () => {
    const { storage, apply, age, afters } = await start();
    await apply([Changed({ id: 'a', add: LARGE }), Changed({ id: 'a', add: ['old'] })]);
    await age();
    await apply(['one', 'two'].map((add) => Changed({ id: 'a', add: [add] })));
    const before = Date.now() - 86_400_000;
    const frozen = Object.create(storage);
    frozen.listStates = async (type, id, request) => {
      if (request.towards === 'oldest') await trimSteps(storage, type, [id], before);
      return storage.listStates(type, id, request);
    };

    await trimSteps(frozen, 'list', ['a'], before);

    expect(await shownStates(storage, 'a', 9)).toEqual([null, null, ...afters('a').slice(2)]);
  });
});
