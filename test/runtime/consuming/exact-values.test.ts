import { command, defineApp, event, handle, saga } from 'sagaline';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createAppDatabase, describeServer, fromSql } from '../../support/database.js';
import { open, undelivered } from '../../support/engine.js';

describeServer('a number that JavaScript would round', () => {
  it('makes an event from SQL or a stored state unreadable, and nobody is charged', async () => {
    const Data = z.object({ id: z.string(), account: z.number() });
    const [Ordered, Charge] = [event('Ordered', Data), command('Charge', Data)];
    const charged = [];
    const order = saga('order', { state: z.object({ account: z.number() }), sends: [Charge] }).start(
      Ordered,
      { sagaId: 'id' },
      (state, { id, account }, ctx) => {
        ctx.send(Charge({ id, account: state?.account ?? account }));
        return { account };
      },
    );
    const db = await createAppDatabase();
    const app = await open(
      defineApp({
        name: 'test',
        topics: { capture: [Ordered], 'event-store': [Ordered] },
        sagas: [order],
        commands: [handle(Charge, ({ account }) => void charged.push(account))],
      }),
      db,
      { 'saga.consumer': { 'error-handler': 'dead-letter-key', 'retry.max-attempts': 1 } },
    );

    await fromSql(db, 'sagaline_publish', 'Ordered', '{"id": "a", "account": 9007199254740993}');
    await fromSql(db, 'sagaline_append', 's', 'Ordered', '{"id": "b", "account": 9007199254740993}');
    await fromSql(db, 'sagaline_publish', 'Ordered', '{"id": "c", "account": 7, "trace": 9007199254740993}');
    await app.drain();
    await db.query(`update saga_instances set state = '{"account": 9007199254740993}' where saga_id = 'c'`);
    await app.publish(Ordered({ id: 'c', account: 8 }));
    await app.drain();

    const error = expect.stringContaining('The number at account has more digits');
    expect(charged).toEqual([7]);
    expect((await undelivered(db)).toSorted((x, y) => x.saga_id.localeCompare(y.saga_id))).toMatchObject([
      { saga_id: 'a', reason: 'unreadable', error },
      { saga_id: 'b', reason: 'unreadable', error },
      { saga_id: 'c', reason: 'handler-error', error },
    ]);
    await expect(app.readStream('s')).rejects.toThrow('The number at account');
  });
});
