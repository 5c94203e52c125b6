import { expect, it } from 'vitest';
import { createAppDatabase, describePostgres, describeServer } from '../../support/database.js';
import { gate, open, openLoops, openRecorder, outbox } from '../../support/engine.js';
import { groupsApp, Ordered } from '../../support/groups-app.js';
import { began, Do, noted } from '../../support/recorder.js';

describePostgres("a lock that stops the engine's settlement of a command that succeeded", () => {
  it('costs no attempt, and the command finishes once the lock is gone', async () => {
    const db = await createAppDatabase();
    const shop = await openRecorder(db, {
      compensates: true,
      handle: { retry: { maxAttempts: 1 } },
      on: (note, ctx) => note === 'began' && ctx.send(Do({ note: 'charge' })),
      async run(_, ctx) {
        await ctx.db.query(`set local statement_timeout = '200ms'`);
        await ctx.publish(noted('k', 'paid'));
      },
    });
    await shop.publish(began('k'));
    const locker = await db.client();
    await locker.query('begin; lock table sagaline_capture in share mode');
    shop.start();
    await expect
      .poll(() => outbox(db))
      .toMatchObject([{ status: 'pending', attempts: 0, error: expect.stringContaining('did not answer in time') }]);

    await locker.query('commit');

    await expect.poll(() => shop.seen('k')).toEqual(['began', 'paid']);
  });
});

describeServer("a missing table of the engine's", () => {
  it.each([
    ['publishes', (ctx) => ctx.publish(noted('k', 'paid'))],
    ['queries and publishes', (ctx) => ctx.db.query('select 1').then(() => ctx.publish(noted('k', 'paid')))],
    ['queries and appends', (ctx) => ctx.db.query('select 1').then(() => ctx.append('s', noted('k', 'paid')))],
    ['appends', (ctx) => ctx.append('s', noted('k', 'paid'))],
  ])('costs a command that %s no attempt', async (_, work) => {
    const db = await createAppDatabase();
    const shop = await openRecorder(db, {
      compensates: true,
      handle: { retry: { maxAttempts: 1 } },
      on: (note, ctx) => note === 'began' && ctx.send(Do({ note: 'charge' })),
      run: (_, ctx) => work(ctx),
    });
    await shop.publish(began('k'));
    const { settle, step } = await openLoops(db, shop.app);
    await settle('consumer');
    await db.runScript('alter table sagaline_unnumbered rename to elsewhere');

    await step('outbox');

    await expect
      .poll(() => outbox(db))
      .toMatchObject([{ attempts: 0, error: expect.stringContaining('sagaline_unnumbered') }]);
    await db.runScript('alter table elsewhere rename to sagaline_unnumbered');
    await expect.poll(() => step('outbox').then(() => outbox(db))).toEqual([]);
    await settle('consumer');
    expect(await shop.seen('k')).toEqual(['began', 'paid']);
  });
});

describePostgres("a handler that swallows its own append's conflict", () => {
  it('uses up its attempts', async () => {
    const db = await createAppDatabase();
    const shop = await openRecorder(db, {
      on: (note, ctx) => note === 'began' && ctx.send(Do({ note: 'charge' })),
      run: (_, ctx) => ctx.append('s', noted('k', 'other', { id: 'taken' })).catch(() => {}),
    });
    await shop.publish(began('k'));
    await shop.append('s', noted('k', 'first', { id: 'taken' }));

    await shop.drain();

    expect(await outbox(db)).toMatchObject([{ status: 'dead-lettered', attempts: 3 }]);
  });
});

describePostgres('a command handler that chooses a snapshot', () => {
  it('still wakes a command that joined its lane after the snapshot was taken', async () => {
    const db = await createAppDatabase();
    await db.query('create table booked (note varchar(10))');
    const held = gate();
    const shop = await open(
      groupsApp(async (note, ctx) => {
        await ctx.db.query('set transaction isolation level repeatable read');
        await ctx.db.query('select count(*) from booked');
        await ctx.db.query(`insert into booked values ('${note}')`);
        await held.pass();
      }),
      db,
    );
    const send = (note) => shop.publish(Ordered({ id: 'a', sends: [{ type: 'Mail', note }] }));
    shop.run().catch(() => {});
    await send('first');
    await held.entered;
    await send('second');
    await expect.poll(() => db.query('select seq from sagaline_outbox where due_at is null')).toHaveLength(1);
    held.open();

    await expect.poll(() => outbox(db)).toEqual([]);
    expect(await db.query('select note from booked order by note')).toEqual([{ note: 'first' }, { note: 'second' }]);
  });
});
