import { defineApp, event, saga } from 'sagaline';
import { explore, scenario } from 'sagaline/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';

const Step = event('Step', z.object({ id: z.string(), note: z.string() }));
const Hook = event('Hook', z.object({ payment: z.string(), note: z.string() }));
const step = (id, note) => Step({ id, note });
const hook = (payment, note) => Hook({ payment, note });

function see(state, { note }, ctx) {
  const [verb, value] = note.split(' ');
  if (verb === 'flaky' && ctx.attempt < 3) throw new Error('not yet');
  if (verb === 'claim' || verb === 'flaky') ctx.associate('payment', value);
  if (verb === 'end') ctx.end();
  return [...(state ?? []), note];
}

const by = { by: { payment: 'payment' } };
const order = saga('order', { state: z.array(z.string()), keys: ['payment'] })
  .start(Step, { sagaId: 'id', restart: true }, see)
  .on(Hook, by, see)
  .afterEnd(Hook, by, see);
const app = defineApp({ name: 'shop', topics: { capture: [Step, Hook] }, sagas: [order] });
const seen = (s, id) => s.find(order, id)?.state;

describe('second keys in a scenario', () => {
  it('hold events until an instance has the key, then deliver them in order', async () => {
    const s = scenario(app);
    await s.deliver([hook('p', 'one'), hook('p', 'two')]);
    expect(s.undelivered()[0]).toMatchObject({ secondKey: { name: 'payment', value: 'p' }, reason: 'awaiting-start' });

    await s.deliver(step('a', 'claim p'));

    expect([seen(s, 'a'), s.undelivered()]).toEqual([['claim p', 'one', 'two'], []]);
  });

  it('drop a held event after start-timeout, but not while the claim is being retried', async () => {
    const s = scenario(app, { settings: { 'saga.consumer.start-timeout': '1ms' } });
    await s.deliver([hook('p', 'early'), hook('nobody', 'lost'), step('a', 'flaky p')]);

    await s.advance('1m');

    expect([seen(s, 'a'), s.undelivered()]).toEqual([['flaky p', 'early'], []]);
  });

  it('fail a second claim until a restart has freed the key', async () => {
    const s = scenario(app);
    await s.deliver([step('a', 'claim p'), step('b', 'claim p')]);
    expect(s.undelivered()).toMatchObject([{ sagaId: 'b', error: expect.stringContaining('the instance "a"') }]);

    await s.deliver([step('a', 'end'), step('a', 'again')]);
    await s.advance('1m');
    await s.deliver(hook('p', 'paid'));

    expect([seen(s, 'a'), seen(s, 'b')]).toEqual([['again'], ['claim p', 'paid']]);
  });

  it('can be seeded, once each and only if declared', async () => {
    const s = scenario(app);
    s.seed(order, 'a', [], { keys: { payment: 7 } });

    await s.deliver(hook('7', 'paid'));

    expect(seen(s, 'a')).toEqual(['paid']);
    expect(() => s.seed(order, 'b', [], { keys: { payment: 7 } })).toThrow('already belongs');
    expect(() => s.seed(order, 'b', [], { keys: { paymnt: 8 } })).toThrow('Did you mean "payment"');
  });
});

describe('second keys in explore', () => {
  const events = [step('a', 'claim p'), hook('p', 'one'), hook('p', 'two'), step('a', 'last')];
  async function endings(sagas) {
    const found = new Set();
    await explore({ ...app, sagas }, { events, check: (s) => found.add(seen(s, 'a').slice(1).join()) });
    return [...found].sort();
  }

  it("interleave a key's events with the rest of their topic, and keep them in order", async () => {
    expect(await endings([order])).toEqual(['last,one,two', 'one,last,two', 'one,two,last']);
  });

  it("keep the topic's order for a saga that finds its instance by id", async () => {
    const audit = saga('audit', { state: z.array(z.string()) })
      .start(Step, { sagaId: () => 'all' }, (notes = [], { note }) => [...notes, note])
      .start(Hook, { sagaId: () => 'all' }, (notes = [], { note }) => [...notes, note]);
    const check = (s) => expect(s.find(audit, 'all').state).toEqual(['claim p', 'one', 'two', 'last']);

    await explore({ ...app, sagas: [order, audit] }, { events, check });
  });

  it('name the key whose hold ran out', async () => {
    await expect(explore(app, { events: hook('p', 'lost'), check: () => false })).rejects.toThrow(
      "// start timeout Hook of order by payment 'p'",
    );
  });
});
