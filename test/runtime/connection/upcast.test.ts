import { command, defineApp, event, handle, saga, upcast } from 'sagaline';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open, openLoops, outbox, undelivered } from '../../support/engine.js';

const Euros = z.object({ till: z.string(), euros: z.number() });
const Cents = z.object({ till: z.string(), cents: z.int() });
const Price = upcast(Euros, Cents, ({ till, euros }) => ({ till, cents: euros * 100 }));
const Asked = event('Asked', z.object({ till: z.string() }));
const till = 'zoë';

describeServer('an upcast', () => {
  it('drops a repeat of an event that is stored in the old shape, from every writer', async () => {
    const db = await createAppDatabase();
    const [Before, Paid] = [event('Paid', Euros), event('Paid', Price)];
    const id = "pay-é'\\";
    const repeat = (cents = 200) => Paid({ till, cents }, { id });
    const Repeat = command('Repeat', z.boolean());
    const counter = saga('till', { state: z.int(), sends: [Repeat], publishes: [Paid] })
      .start(Paid, { sagaId: 'till' }, (sum = 0, { cents }) => sum + cents)
      .on(Asked, { sagaId: 'till' }, (sum, _, ctx) => {
        ctx.publish(repeat());
        for (const appends of [false, true]) ctx.send(Repeat(appends));
        return sum;
      });
    const again = handle(Repeat, async (appends, ctx) => {
      if (appends) await ctx.append('s', repeat());
      await ctx.publish(repeat());
    });
    const topics = (Event) => ({ capture: [Event, Asked], 'event-store': [Event] });
    const app = await open(defineApp({ name: 't', topics: topics(Paid), sagas: [counter], commands: [again] }), db);
    const old = await open(defineApp({ name: 't', topics: topics(Before) }), db);
    await old.publish(Before({ till, euros: 2 }, { id }));
    await old.append('s', Before({ till, euros: 2 }, { id }));
    const tx = await db.client();

    await app.publish([repeat(), Paid({ till, cents: 1 }), Asked({ till })]);
    expect(await app.append('s', repeat(), { expectedVersion: 0 })).toMatchObject({ version: 1 });
    await tx.query('begin');
    await app.publish([repeat(), Paid({ till, cents: 10 })], { tx });
    await tx.query('commit');
    await app.drain();

    // One from each topic, and the two new ones.
    expect((await app.find(counter, till))?.state).toBe(411);
    expect([await undelivered(db), await outbox(db)]).toEqual([[], []]);
    expect(await app.readStream('s')).toMatchObject([{ data: { cents: 200 } }]);
    const conflict = { code: 'event-id-conflict' };
    await expect(app.publish([repeat(), repeat(201)])).rejects.toMatchObject({ ...conflict, index: 1 });
    await expect(app.publish(repeat(201), { tx })).rejects.toMatchObject(conflict);
    await expect(app.append('other', repeat())).rejects.toMatchObject(conflict);
  });

  it('reads the commands and deadlines that earlier code stored', async () => {
    const db = await createAppDatabase();
    const paid = [];
    function release(schema, data) {
      const Pay = command('Pay', schema);
      const payer = saga('payer', { state: z.int(), sends: [Pay], deadlines: { due: schema } })
        .start(Asked, { sagaId: 'till' }, (_, __, ctx) => {
          ctx.send(Pay(data));
          ctx.schedule('due', ctx.now, { data });
          return 0;
        })
        .onDeadline('due', (_, { cents }) => cents);
      const pay = handle(Pay, (given) => void paid.push(given));
      return defineApp({ name: 't', topics: { capture: [Asked] }, sagas: [payer], commands: [pay] });
    }
    const before = release(Euros, { till, euros: 3 });
    const { settle } = await openLoops(db, before);
    await (await open(before, db)).publish(Asked({ till }));
    await settle('consumer');

    const after = release(Price);
    const app = await open(after, db);
    await app.drain();

    expect(paid).toEqual([{ till, cents: 300 }]);
    expect((await app.find(after.sagas[0], till))?.state).toBe(300);
  });
});
