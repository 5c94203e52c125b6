import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { command, defineApp, event, handle, OptimisticLockError, saga } from 'sagaline';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { rulesOf } from '../../lib/delivery/rules.js';
import { Consumer } from '../../lib/runtime/consuming/consumer.js';
import type { Engine } from '../../lib/runtime/engine/engine.js';
import { createLog } from '../../lib/runtime/engine/log.js';
import { PageMemory } from '../../lib/runtime/engine/page-memory.js';
import { prepareSchema } from '../../lib/runtime/startup/prepare-schema.js';
import { register } from '../../lib/runtime/startup/register.js';
import { drainWorker } from '../../lib/runtime/worker/worker.js';
import { resolveSettings } from '../../lib/settings/resolve.js';
import type { Driver } from '../../lib/storage/drivers/driver.js';
import { ConflictError, StaleError } from '../../lib/storage/errors.js';
import { mysqlStorage } from '../../lib/storage/mysql/storage.js';
import { postgresStorage } from '../../lib/storage/postgres/storage.js';
import { resolveTables } from '../../lib/storage/tables.js';
import { byDialect, native, server } from '../support/database.js';

const KiB = 1024;
const Noted = event('Noted', z.object({ id: z.string(), text: z.string(), copies: z.int().optional() }));
const Copy = command('Copy', z.object({ text: z.string() }));
const laneOf = (sagaId: string, generation = 1) => ({
  sagaType: 'notes',
  sagaId,
  lane: null,
  generation,
  leaseTimeout: 60_000,
});

/** Starts an app that gathers texts in its state, and sends `copies` commands that carry the latest. */
async function start(driver: Driver) {
  const copied: string[] = [];
  const notes = saga('notes', { state: z.object({ texts: z.array(z.string()) }), sends: [Copy] }).start(
    Noted,
    { sagaId: 'id' },
    (state, { text, copies = 0 }, ctx) => {
      for (let copy = 0; copy < copies; copy++) ctx.send(Copy({ text }));
      return { texts: [...(state?.texts ?? []), text] };
    },
  );
  const app = defineApp({
    name: 'contract',
    topics: { capture: [Noted], 'event-store': [Noted] },
    sagas: [notes],
    commands: [handle(Copy, ({ text }) => copied.push(text))],
  });
  const { settings } = resolveSettings(app, []);
  const storage = byDialect({ postgres: postgresStorage, mysql: mysqlStorage })(
    driver,
    resolveTables(app, settings.storage),
  );
  const engine: Engine = {
    app,
    settings,
    rules: rulesOf(app, settings),
    storage,
    ownStore: null,
    log: createLog(),
    wakeups: new EventEmitter(),
    pageMemory: new PageMemory(),
  };
  await prepareSchema(engine, true);
  await register(engine, 'deploy');
  return {
    storage,
    copied,
    /** Applies events, and runs no command. */
    async settle() {
      const consumer = new Consumer(engine, { sagaType: 'notes', generation: 1, worker: 'w' });
      while ((await consumer.step(new AbortController().signal)) === 0);
      await consumer.stop();
    },
    drain: () => drainWorker(engine, new AbortController().signal),
    texts: async (id: string) =>
      (
        (await storage.transaction(({ db }) => storage.builtInStore.find(db, 'notes', id)))?.state as {
          texts: string[];
        }
      )?.texts,
  };
}

function noted(eventId: string, data: z.infer<typeof Noted.schema>, stream?: string) {
  return { id: eventId, type: 'Noted', data: JSON.stringify(data), metadata: '{}', stream };
}

/** Text of that many bytes in JSON, which grows with each further escaping and has characters for a cut to split. */
const awkward = (bytes: number) => '"\\😀'.repeat(bytes / 8);

/** What the storage does alike on every driver. */
export function storageContract(open: () => Promise<Driver>) {
  it('stores an event id once, and refuses it with other data', async () => {
    const { storage } = await start(await open());
    const first = noted('e"; Where: 1', { id: 'a', text: '\0\ud800' });
    expect(await storage.storeEvents([first])).toMatchObject({ stored: 1 });
    expect(await storage.storeEvents([first])).toMatchObject({ stored: 0 });
    const { id, type, data } = first;
    expect(await storage.readEventsById('capture', ['other', id])).toMatchObject([{ id, type, data }]);
    expect(await storage.readEventsById('event-store', [id])).toEqual([]);
    await expect(storage.storeEvents([{ ...first, data: '{}' }])).rejects.toMatchObject({
      code: 'event-id-conflict',
      message: expect.stringMatching(/^The event id "e\\"; Where: 1" .* its own id\.$/),
    });
  });

  it('appends at the expected version only, and reads the stream back', async () => {
    const { storage } = await start(await open());
    const [one, two] = ['1', '2'].map((id) => noted(id, { id: 'a', text: awkward(255 * KiB) }, 's'));
    expect(await storage.storeEvents([one], 0)).toMatchObject({ version: 1 });
    await expect(storage.storeEvents([two], 0)).rejects.toThrow(OptimisticLockError);
    await storage.storeEvents([two], 1);
    expect((await storage.readStream('s', 0)).map(({ data }) => data === one.data)).toEqual([true, true]);
  });

  it('tells a stale write and a conflict apart', async () => {
    const { storage } = await start(await open());
    await expect(
      storage.settleCommand({ seq: 1, claim: 'c', sagaType: 'notes' }, 1, { outcome: 'release', delay: 0 }),
    ).rejects.toThrow(StaleError);

    const sagaIds = ['a"]; Hint: ', 'b; SQLState: 00000'];
    const saved = { state: '{}', upgradeCount: 0, ended: false };
    const lists =
      'steps commands events associated consumed cancelled scheduled deadLetteredCommands added updated removed moved failures';
    const nothing = Object.fromEntries(lists.split(' ').map((name) => [name, []]));
    const changes = sagaIds.map((sagaId) => ({ ...nothing, sagaId, saved, before: { ...saved, version: 1 } }));
    const guards = { sagaType: 'notes', generation: 1, worker: 'w', epoch: 0, by: 'consumer', halt: null };
    const error = await storage
      .commitPage({ ...guards, partitions: [], noLongerDue: [], withInstances: true, changes })
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ConflictError);
    expect(error.sagaIds.toSorted()).toEqual(sagaIds);
  });

  it('gives null for what it has not kept, and the latest of what it has', async () => {
    const { storage } = await start(await open());
    expect(await storage.readKeptSettings('s')).toBeNull();
    for (const json of ['[1]', '[2]']) await storage.keepSettings('s', json);
    expect(await storage.readKeptSettings('s')).toBe('[2]');
  });

  it('keeps one successor for a slot, and hands it over', async () => {
    const { storage } = await start(await open());
    const hold = (worker, isNew) => storage.holdSlot({ name: 's', worker, timeout: 60_000, isNew });
    const states = [
      await hold('a', true),
      await hold('b', true),
      await hold('c', true),
      await hold('b', false),
      await hold('a', false),
    ];
    await storage.passSlot('a');
    expect([...states, await hold('c', false)]).toEqual(['held', 'waiting', 'waiting', 'lost', 'relieved', 'held']);
  });

  it("wakes an instance's first command only, again if that is cancelled, and hands its commands out in order", async () => {
    const { storage, settle } = await start(await open());
    for (const id of ['e1', 'e2']) {
      await storage.storeEvents([noted(id, { id: 'a', text: id, copies: 1 })]);
      await settle();
    }
    const wake = async () =>
      (await storage.wakeCommands({ sagas: [{ sagaType: 'notes', timeout: 60_000 }], limit: 10 })).wakes;
    const next = async (generation = 1) =>
      (await storage.claimNextCommands({ claim: 'c', lanes: [laneOf('a', generation)] }))[0];

    const wakes = await wake();
    expect([wakes, await wake()]).toMatchObject([[{ sagaId: 'a', lane: null }], []]);
    await storage.cancelWakes(wakes);
    expect(await wake()).toMatchObject([{ seq: wakes[0].seq }]);

    expect((await next(0)).commands).toEqual([]);
    const first = await next();
    expect([first, await next()]).toMatchObject([
      { commands: [{ data: '{"text":"e1"}' }], more: true },
      { commands: [] },
    ]);
    await storage.settleCommand(first.commands[0], 1, { outcome: 'done', events: [] });
    expect(await next()).toMatchObject({ commands: [{ data: '{"text":"e2"}', suspect: false }], more: false });
  });

  it('answers for each of several lanes in order, and claims one that is named twice once', async () => {
    const { storage, settle } = await start(await open());
    await storage.storeEvents(
      ['a', 'b', 'c', 'b'].map((id, n) => noted(`e${n}`, { id, text: `${id}${n}`, copies: 1 })),
    );
    await settle();
    const lanes = [laneOf('none'), laneOf('b'), laneOf('c', 0), laneOf('b'), laneOf('a')];

    expect(await storage.claimNextCommands({ claim: 'c', lanes })).toMatchObject([
      { commands: [] },
      { commands: [{ data: '{"text":"b1"}', suspect: false }], more: true },
      { commands: [] },
      { commands: [] },
      { commands: [{ data: '{"text":"a0"}' }], more: false },
    ]);
  });

  it('applies 20 events of 60 kB once each and in order', async () => {
    const { storage, drain, texts } = await start(await open());
    const all = Array.from({ length: 20 }, () => randomBytes(30_000).toString('hex'));
    await storage.storeEvents(all.map((text, index) => noted(`e${index}`, { id: `saga-${index % 2}`, text })));
    expect(await drain()).toEqual({ blocked: [] });
    for (const half of [0, 1])
      expect((await texts(`saga-${half}`)).join() === all.filter((_, index) => index % 2 === half).join()).toBe(true);
  });

  it('carries the largest state and the largest step, and leaves no parts behind', async () => {
    const driver = await open();
    const { storage, drain, texts, copied } = await start(driver);
    const text = awkward(255 * KiB);
    await storage.storeEvents([1, 2, 3].map((index) => noted(`e${index}`, { id: 'a', text })));
    await drain();
    await storage.storeEvents([noted('e4', { id: 'a', text, copies: 8 })]);
    await drain();
    await storage.storeEvents([noted('e5', { id: 'a', text: 'last' })]);
    expect(await drain()).toEqual({ blocked: [] });

    expect((await texts('a')).map((each) => each === text || each)).toEqual([true, true, true, true, 'last']);
    expect(copied.map((each) => each === text)).toEqual(Array(8).fill(true));
    if (server === 'postgres') expect((await driver.query('select 1 from sagaline_parts')).rowCount).toBe(0);
  });

  it('gives a claim that is too big for one response without claiming twice', async () => {
    const driver = await open();
    const { storage } = await start(driver);
    const insert = `insert into sagaline_outbox (id, saga_type, saga_id, type, data, metadata, sent_at, due_at)
      values ($1, 'notes', $2, 'Copy', concat('"', repeat('é', 130000), '"'), '{}', now(), now() - interval '1 second')`;
    for (const id of 'abcdefgh') await driver.query(native(insert), [id, id]);
    const { commands } = await storage.claimCommands({
      claim: 'c',
      limit: 8,
      renew: [],
      sagas: [{ sagaType: 'notes', generation: 1, leaseTimeout: 60_000 }],
    });
    expect(commands.map(({ data, suspect }) => [data === `"${'é'.repeat(130_000)}"`, suspect])).toEqual(
      Array(8).fill([true, false]),
    );
  });
}
