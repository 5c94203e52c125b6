import { expect, it, onTestFinished } from 'vitest';
import type { Database } from '../../lib/definition/saga-store.js';
import { HeldClaims } from '../../lib/runtime/commands/held-claims.js';
import { openDriver } from '../../lib/storage/drivers/open-driver.js';
import { mysqlStorage } from '../../lib/storage/mysql/storage.js';
import { createDatabase, describeMysql } from '../support/database.js';
import { open, openLoops } from '../support/engine.js';
import { groupsApp, orders } from '../support/groups-app.js';

const CLAIMS = {
  'for a worker': (claims: HeldClaims) => claims.claim({ limit: 10 }),
  'of one lane': (claims: HeldClaims) =>
    claims.claimNext([{ sagaType: 'order', sagaId: 'one', lane: null }]).then(([claimed]) => claimed),
};

// A claim is several statements here, and a slow link can leave any time between them.
describeMysql('a claim that is under way when its group is paused', () => {
  it.each(Object.entries(CLAIMS))('takes nothing, %s', async (_, claim) => {
    const db = await createDatabase();
    const app = groupsApp(() => {});
    const producer = await open(app, db);
    const { engine, settle } = await openLoops(db, app);
    await producer.publish(orders('Charge', ['one']));
    await settle('consumer');

    const driver = await openDriver(db.url);
    onTestFinished(() => driver.close());
    let pausing: Promise<void> | undefined;
    const pausingAtLock = <T extends Database>(on: T): T => ({
      ...on,
      async query(sql, params) {
        if (sql.includes('for update')) pausing ??= engine.storage.pauseGroup('psp');
        await pausing;
        return on.query(sql, params);
      },
    });
    const slow = { ...driver, begin: async (timeout) => pausingAtLock(await driver.begin(timeout)) };
    const storage = mysqlStorage(slow, engine.storage.tables);
    const claims = new HeldClaims(
      { ...engine, storage },
      new Map([['order', 1]]),
      ['order'],
      new AbortController().signal,
    );

    expect((await claim(claims)).commands).toEqual([]);
    await engine.storage.resumeGroup('psp');
    expect((await claim(claims)).commands).toHaveLength(1);
  });
});
