import { command, defineApp, event, handle, saga } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { checkApp } from '../../lib/definition/check-app.js';
import { fingerprint } from '../../lib/definition/fingerprint.js';

const Id = z.object({ id: z.string() });
const Placed = event('Placed', Id);
const Paid = event('Paid', Id);
const Stray = event('Stray', Id);
const Ship = command('Ship', Id);
const Bill = command('Bill', Id);
const byId = { sagaId: 'id' };
const keep = (state) => state;
const ships = (options?) => handle(Ship, () => {}, options);

const order = (options = {}, type = 'order') => saga(type, { state: Id, ...options }).start(Placed, byId, keep);
const appOf = (options) =>
  defineApp({
    name: 'shop',
    topics: { 'event-store': [Placed], capture: [Paid] },
    sagas: [order()],
    commands: [ships()],
    ...options,
  });
const withSaga = (definition) => appOf({ sagas: [definition] });
const keyed = order({ keys: ['payment', 'parcel'] });
const late = { deadlines: { late: z.void() } };

describe('checking an app', () => {
  it('finds nothing in a sound one, or in a producer', () => {
    const full = order({ ...late, sends: [Ship], publishes: [Paid] })
      .on(Paid, byId, keep)
      .afterEnd(Paid, byId, keep)
      .onDeadline('late', keep)
      .onCommandFailed(Ship, keep);

    expect(checkApp(withSaga(full))).toEqual([]);
    expect(checkApp(defineApp({ name: 'web', topics: { capture: [Paid] } }))).toEqual([]);
  });

  it.each([
    ['nothing', undefined, /not an app.*defineApp/],
    ['an undefined saga', withSaga(undefined), /"sagas".*cycle/],
    ['a command in place of its handler', appOf({ commands: [Ship] }), /List handle\(/],
    ['a handler without a function', appOf({ commands: [handle(Ship)] }), /"Ship".*function/],
    ['a command on a topic', appOf({ topics: { capture: [Ship] } }), /topics\['capture'\] holds Ship.*event\(\)/],
    ['a topic that is not a list', appOf({ topics: { capture: Placed } }), /topics\['capture'\].*array/],
    ['sends that is not a list', withSaga(order({ sends: Ship })), /"sends".*array/],
    ['an event in sends', withSaga(order({ sends: [Paid] })), /"sends".*Paid.*command\(\)/],
    ['an undefined event', withSaga(order().on(undefined, byId, keep)), /handler of saga "order" holds undefined/],
    ['an unknown topic', appOf({ topics: { capture: [Placed], eventStore: [] } }), /Did you mean "event-store"/],
    ['a bad app name', appOf({ name: 'my shop' }), /app name "my shop"/],
    ['a bad saga name', withSaga(order({}, 'x'.repeat(101))), /saga name.*1 to 100/],
    ['a bad event name', appOf({ topics: { capture: [Placed, event('a"b', Id)] } }), /event name/],
    ['a bad command name', appOf({ commands: [handle(command('', Id), keep)] }), /command name/],
    [
      'a bad deadline name',
      withSaga(order({ deadlines: { 'a b': z.void() } }).onDeadline('a b', keep)),
      /deadline name/,
    ],
    [
      'two events of one name',
      appOf({ topics: { capture: [Placed, event('Placed', z.null())] } }),
      /Two events are named "Placed"/,
    ],
    ['two sagas of one name', appOf({ sagas: [order(), order()] }), /Two sagas are named "order"/],
    ['two handlers of a command', appOf({ commands: [ships(), ships()] }), /"Ship" has two handlers/],
    ['a saga without a start', withSaga(saga('order', { state: Id })), /no start.*\.start\(/],
    [
      'a handled event that no topic carries',
      withSaga(order().on(Stray, byId, keep)),
      /"Stray", which no topic carries/,
    ],
    [
      'a published event not in capture',
      withSaga(order({ publishes: [Placed] })),
      /publishes "Placed".*topics\.capture/,
    ],
    ['a sent command without a handler', withSaga(order({ sends: [Bill] })), /sends "Bill".*handle\(Bill/],
    ['a binding without options', withSaga(order().on(Paid, keep)), /incomplete \.on\(\)/],
    [
      'a misspelt option',
      withSaga(order().on(Paid, { ...byId, ifMising: 'hold' }, keep)),
      /"ifMising".*Did you mean "ifMissing"/,
    ],
    ['restart on a follow-up', withSaga(order().on(Paid, { ...byId, restart: true }, keep)), /\.on\(\).*"restart"/],
    [
      'a bad ifMissing',
      withSaga(order().on(Paid, { ...byId, ifMissing: 'wait' }, keep)),
      /ifMissing.*'hold' or 'skip'/,
    ],
    ['keys that are not a list', withSaga(order({ keys: 'payment' })), /"keys".*array/],
    ['a key with a space in its name', withSaga(order({ keys: ['a b'] })), /key name "a b"/],
    ['an undeclared key', withSaga(keyed.on(Paid, { by: { paymnt: 'id' } }, keep)), /Add it to "keys".*"payment"/],
    ['a key without its field', withSaga(keyed.on(Paid, { by: 'payment' }, keep)), /bad "by".*by: \{ payment/],
    ['an empty by', withSaga(keyed.on(Paid, { by: {} }, keep)), /incomplete \.on\(\)/],
    ['two keys in one by', withSaga(keyed.on(Paid, { by: { payment: 'id', parcel: 'id' } }, keep)), /two ways/],
    ['a key beside sagaId', withSaga(keyed.on(Paid, { ...byId, by: { payment: 'id' } }, keep)), /two ways/],
    ['a start by a key', withSaga(keyed.start(Paid, { by: { payment: 'id' } }, keep)), /\.start\(\).*option "by"/],
    ['a start and an on for one event', withSaga(order().on(Placed, byId, keep)), /two \.start\(\) or \.on\(\)/],
    [
      'two afterEnd for one event',
      withSaga(order().afterEnd(Paid, byId, keep).afterEnd(Paid, byId, keep)),
      /two \.afterEnd\(\)/,
    ],
    ['a deadline without a handler', withSaga(order(late)), /Add \.onDeadline\('late'/],
    ['an undeclared deadline', withSaga(order().onDeadline('late', keep)), /Add it to "deadlines"/],
    [
      'two handlers of a deadline',
      withSaga(order(late).onDeadline('late', keep).onDeadline('late', keep)),
      /two handlers for the deadline/,
    ],
    ['onCommandFailed for an unsent command', withSaga(order().onCommandFailed(Ship, keep)), /Add it to "sends"/],
    [
      'two onCommandFailed',
      withSaga(
        order({ sends: [Ship] })
          .onCommandFailed(Ship, keep)
          .onCommandFailed(Ship, keep),
      ),
      /two \.onCommandFailed/,
    ],
    [
      'a bare date in state',
      withSaga(order({ state: z.object({ due: z.date() }) })),
      /state of saga "order", at "due".*isoDate/,
    ],
    [
      'a bare map in an event',
      appOf({ topics: { capture: [Placed, event('E', z.map(Id, Id))] } }),
      /schema of event "E"/,
    ],
    [
      'a bigint in a deadline',
      withSaga(order({ deadlines: { late: z.bigint() } }).onDeadline('late', keep)),
      /deadline "late".*bigint/,
    ],
    ['an unknown retry option', appOf({ commands: [ships({ retry: { attempts: 2 } })] }), /Did you mean "maxAttempts"/],
    ['no attempts', appOf({ commands: [ships({ retry: { maxAttempts: 0 } })] }), /maxAttempts.*1 or more/],
    ['a bad delay', appOf({ commands: [ships({ retry: { maxDelay: 500 } })] }), /bad retry\.maxDelay/],
    ['a misplaced option of handle', appOf({ commands: [ships({ retries: 3 })] }), /"retries". Did you mean "retry"/],
    ['a number for retry', appOf({ commands: [ships({ retry: 3 })] }), /bad retry\. Write/],
    ['an async when', withSaga(order().on(Paid, { ...byId, when: async () => false }, keep)), /"when" that is async/],
    ['a when that is a value', withSaga(order().on(Paid, { ...byId, when: true }, keep)), /is not a function/],
    ['an async sagaId', withSaga(order().on(Paid, { sagaId: async () => 'a' }, keep)), /id function that is async/],
    ['restart as text', withSaga(order().start(Paid, { ...byId, restart: 'false' }, keep)), /bad restart/],
    ['an async upgrade', withSaga(order({ upgrades: [keep, async () => ({})] })), /Upgrade 2 .* is async/],
    ['a deadline with no function', withSaga(order(late).onDeadline('late')), /no function in \.onDeadline/],
    [
      'an onCommandFailed with no function',
      withSaga(order({ sends: [Ship] }).onCommandFailed(Ship)),
      /no function in \.onCommandFailed/,
    ],
    ['an async error handler', appOf({ errorHandlers: { mine: async () => 'skip' } }), /"mine" is async/],
    ['a store in place of its function', appOf({ store: {} }), /"store".*is not a function/],
    ['half a lease', appOf({ deadlineLease: { acquire: keep, release: keep } }), /lacks renew/],
    ['a timeout of 0', appOf({ commands: [ships({ timeout: 0 })] }), /timeout of 0/],
    ['an error handler with a built-in name', appOf({ errorHandlers: { skip: () => 'skip' } }), /"skip".*Rename/],
  ])('names %s', (_, app, cause) => {
    expect(checkApp(app)).toEqual([expect.stringMatching(cause)]);
  });

  it('lists every cause at once', () => {
    expect(
      checkApp(appOf({ name: '', sagas: [saga('order', { state: z.date(), sends: [Bill], ...late })] })),
    ).toHaveLength(5);
  });

  it('leaves a saga as it was when another is built on it', () => {
    const base = order();
    base.on(Stray, byId, keep);

    expect(checkApp(withSaga(base))).toEqual([]);
  });
});

describe("a saga's fingerprint", () => {
  const of = (definition, layout = 16) => fingerprint(withSaga(definition), definition, layout);

  it('ignores handler code, descriptions and the order of declarations', () => {
    const one = order({ state: z.object({ a: z.int(), b: z.int() }), sends: [Ship, Bill] }).on(Paid, byId, keep);
    const other = saga('order', { state: z.object({ b: z.int().describe('B'), a: z.int() }), sends: [Bill, Ship] })
      .on(Paid, byId, () => null)
      .start(Placed, byId, () => null);

    expect(of(one)).toBe(of(other));
  });

  it('changes with events, deadlines, commands, state and layout', () => {
    const variants = [
      order(),
      order().on(Paid, byId, keep),
      order().afterEnd(Paid, byId, keep),
      order(late),
      order({ sends: [Ship] }),
      order({ publishes: [Paid] }),
      order({ upgrades: [keep] }),
      order({ state: Id.extend({ description: z.string() }) }),
    ];

    expect(new Set([...variants.map((each) => of(each)), of(order(), 8)]).size).toBe(variants.length + 1);
  });
});
