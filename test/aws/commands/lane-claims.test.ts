import { expect, it, vi } from 'vitest';
import { BatchSlots } from '../../../lib/aws/commands/batch-slots.js';
import { LaneClaims } from '../../../lib/aws/commands/lane-claims.js';
import { HeldClaims } from '../../../lib/runtime/commands/held-claims.js';
import { createDatabase, describePostgres } from '../../support/database.js';
import { open, openLoops } from '../../support/engine.js';
import { groupsApp, notes, orders } from '../../support/groups-app.js';

const SLOTS = 3;

/** An invocation with one lane more than its group has slots, whose last command took `pace`. */
async function start(pace: number) {
  const db = await createDatabase();
  const app = groupsApp(() => {});
  const producer = await open(app, db);
  const { engine, settle } = await openLoops(db, app);
  const ids = notes('c', SLOTS + 1);
  await producer.publish(orders('Charge', ids));
  await settle('consumer');

  const claims = new HeldClaims(engine, new Map([['order', 1]]), ['order'], new AbortController().signal);
  const calls = vi.spyOn(claims, 'claimNext');
  const slots = new BatchSlots(engine);
  const time = { isLeft: true };
  new LaneClaims(engine, claims, slots, () => true).notePace('psp', pace);
  const lanes = new LaneClaims(engine, claims, slots, () => time.isLeft);
  const all = ids.map((sagaId) => lanes.claim({ sagaType: 'order', sagaId, lane: null }, 'psp'));
  await Promise.all(all.slice(0, SLOTS));
  return {
    claims,
    time,
    last: all[SLOTS],
    freeSlot: () => slots.release('psp'),
    lanesInCalls: () => calls.mock.calls.map(([given]) => given.length),
    lastRow: async () =>
      (await db.query(`select claim, begun, attempts from sagaline_outbox where saga_id = 'c${SLOTS}'`))[0],
  };
}

const UNTOUCHED = { claim: null, begun: false, attempts: 0 };

describePostgres("a lane that waits for one of an invocation's slots", () => {
  it('is not claimed meanwhile if its group is slow', async () => {
    const { lanesInCalls, lastRow } = await start(1000);
    expect([lanesInCalls(), await lastRow()]).toEqual([[SLOTS], UNTOUCHED]);
  });

  it('is claimed with the others if its group is quick, and given back if the slot is late', async () => {
    const { lanesInCalls, lastRow, freeSlot, last } = await start(1);
    expect(lanesInCalls()).toEqual([SLOTS + 1]);
    await expect.poll(lastRow).toEqual(UNTOUCHED);
    expect(await Promise.race([last, 'waiting'])).toBe('waiting');

    freeSlot();
    expect(await last).toMatchObject({ commands: [{ sagaId: `c${SLOTS}`, suspect: false, hadBegun: false }] });
  });

  it('is given back if its group has been postponed meanwhile', async () => {
    const { claims, lastRow, freeSlot, last } = await start(1);
    await claims.view.postpone('psp', 60_000);
    freeSlot();
    expect([await last, await lastRow()]).toMatchObject([{ commands: [], nextType: 'Charge' }, UNTOUCHED]);
  });

  it('is given back if the time has run out meanwhile', async () => {
    const { time, lastRow, freeSlot, last } = await start(1);
    time.isLeft = false;
    freeSlot();
    expect([await last, await lastRow()]).toEqual([null, UNTOUCHED]);
  });
});
