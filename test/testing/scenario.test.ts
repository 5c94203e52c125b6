import { command, defineApp, event, handle, isoDate, StartupError, saga } from 'sagaline';
import { scenario } from 'sagaline/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import bankApp, {
  Credit,
  Credited,
  Debit,
  Debited,
  Reclaim,
  Refund,
  TransferRequested,
  transfer,
} from '../../examples/bank/sagaline.app.js';

const request = { transferId: 't-1', from: 'alice', to: 'bob', cents: 500 };
const reply = { transferId: 't-1' };

const Id = z.object({ id: z.string() });
const Opened = event('Opened', Id);
const Closed = event('Closed', Id.extend({ at: isoDate }));
const Notify = command('Notify', Id);
const appOf = (...sagas) =>
  defineApp({
    name: 'test',
    topics: { 'event-store': [Opened], capture: [Closed] },
    sagas,
    commands: [handle(Notify, () => {})],
  });

describe('scenario', () => {
  it('records the commands that a saga sends and gives its state', async () => {
    const bank = scenario(bankApp, { now: '2031-05-01T12:00:00Z' });

    await bank.deliver([TransferRequested(request), Debited(reply), Credited(reply)]);

    expect([bank.sent(Debit), bank.sent(Credit), bank.sent(Refund)]).toEqual([[request], [request], []]);
    expect(bank.find(transfer, 't-1')).toEqual({
      id: 't-1',
      state: { ...request, step: 'done' },
      version: 3,
      endedAt: new Date('2031-05-01T12:00:00Z'),
    });
    expect(bank.find(transfer, 't-2')).toBeNull();
  });

  it('fires a deadline at its time and not a millisecond before', async () => {
    const bank = scenario(bankApp);
    await bank.deliver([TransferRequested(request), Debited(reply)]);

    await bank.advance('4m59s999ms');
    expect(bank.sent(Refund)).toEqual([]);
    await bank.advance('1ms');
    expect(bank.sent(Refund)).toEqual([request]);
  });

  it('keeps the time of the end when afterEnd runs later', async () => {
    const bank = scenario(bankApp);
    await bank.deliver([TransferRequested(request), Debited(reply)]);
    await bank.advance('1h');

    await bank.deliver(Credited(reply));

    expect(bank.sent(Reclaim)).toEqual([request]);
    expect(bank.find(transfer, 't-1').endedAt).toEqual(new Date('2030-01-01T00:05:00Z'));
  });

  it('fires a deadline that schedules itself once for each period', async () => {
    const daily = saga('daily', { state: z.array(isoDate), deadlines: { tick: z.void() } })
      .start(Opened, { sagaId: 'id' }, (_state, _, ctx) => {
        ctx.schedule('tick', '1d');
        return [];
      })
      .onDeadline('tick', (days, _, ctx) => {
        ctx.schedule('tick', '1d');
        return [...days, ctx.now];
      });
    const s = scenario(appOf(daily));
    await s.deliver(Opened({ id: 'a' }));

    await s.advance('3d12h');

    expect(s.find(daily, 'a').state).toEqual(['02', '03', '04'].map((day) => new Date(`2030-01-${day}`)));
  });

  it('delivers what one saga publishes to another', async () => {
    const closer = saga('closer', { state: z.null(), publishes: [Closed] }).start(
      Opened,
      { sagaId: 'id' },
      (_state, { id }, ctx) => {
        ctx.publish(Closed({ id, at: ctx.now }));
        return null;
      },
    );
    const archive = saga('archive', { state: isoDate }).start(Closed, { sagaId: 'id' }, (_state, { at }) => at);
    const s = scenario(appOf(archive, closer));

    await s.deliver(Opened({ id: 'a' }));

    expect(s.published(Closed)).toEqual([{ id: 'a', at: new Date('2030-01-01') }]);
    expect(s.published(Opened)).toEqual([]);
    expect(s.find(archive, 'a').state).toEqual(new Date('2030-01-01'));
  });

  it('holds a follow-up for its start, and drops it at the start timeout', async () => {
    const bank = scenario(bankApp, { settings: { saga: { consumer: { startTimeout: '10s' } } } });
    await bank.deliver(Credited(reply, { id: 'early' }));

    await bank.advance('9s');
    expect(bank.undelivered()).toEqual([
      {
        sagaType: 'transfer',
        sagaId: 't-1',
        messageId: 'early',
        type: 'Credited',
        topic: 'capture',
        position: 1,
        status: 'failed',
        reason: 'awaiting-start',
        attempts: 0,
        error: null,
        nextAttemptAt: new Date('2030-01-01T00:00:10Z'),
      },
    ]);
    await bank.advance('1s');
    expect(bank.undelivered()).toEqual([]);
  });

  it('retries a failing handler on the clock, then halts its type alone', async () => {
    const broken = saga('broken', { state: z.null() }).start(Opened, { sagaId: 'id' }, (_state, { id }) => {
      if (id === 'bad') throw new Error('no luck');
      return null;
    });
    const sound = saga('sound', { state: z.null() }).start(Opened, { sagaId: 'id' }, () => null);
    const s = scenario(appOf(broken, sound), { settings: { 'saga.consumer.retry.max-attempts': 3 } });

    await s.deliver(Opened({ id: 'bad' }));
    expect(s.undelivered()).toMatchObject([{ attempts: 1, error: 'no luck', reason: 'handler-error' }]);
    await s.advance('1h');
    await s.deliver(Opened({ id: 'good' }));

    expect(s.undelivered()).toMatchObject([{ attempts: 3, nextAttemptAt: null }]);
    expect([s.find(broken, 'good'), s.find(sound, 'good')?.id]).toEqual([null, 'good']);
  });

  it('gives a failed command to onCommandFailed, the latest first', async () => {
    const bank = scenario(bankApp);
    await bank.deliver([TransferRequested(request), TransferRequested({ ...request, transferId: 't-2' })]);

    await bank.failCommand(Debit, new Error('no funds'));
    expect(bank.find(transfer, 't-1').state.step).toBe('debiting');
    await bank.failCommand(Debit, 'frozen');

    expect(['t-1', 't-2'].map((id) => bank.find(transfer, id).state.reason)).toEqual(['frozen', 'no funds']);
    await expect(bank.failCommand(Debit, 'again')).rejects.toThrow('There is no Debit to fail');
  });

  it.each([
    ['after-events', 0],
    ['independent', 1],
  ])('with deadline-order %s, a dead-lettered command leads to %i refunds', async (order, refunds) => {
    const bank = scenario(bankApp, { settings: { 'saga.consumer.deadline-order': order } });
    await bank.deliver([TransferRequested(request), Debited(reply)]);

    await bank.failCommand(Credit, 'unreachable');
    await bank.advance('1d');

    expect(bank.sent(Refund)).toHaveLength(refunds);
  });

  it('stores an event id once, and refuses it with other data', async () => {
    const counter = saga('counter', { state: z.int() }).start(Opened, { sagaId: 'id' }, (count = 0) => count + 1);
    const s = scenario(appOf(counter));

    await s.deliver([Opened({ id: 'a' }, { id: 'e' }), Opened({ id: 'a' }, { id: 'e' })]);
    await expect(s.deliver([Opened({ id: 'a' }), Opened({ id: 'b' }, { id: 'e' })])).rejects.toMatchObject({
      code: 'event-id-conflict',
    });
    await s.advance('1s');

    expect(s.find(counter, 'a').state).toBe(1);
  });

  it('seeds an instance in its current shape or an earlier one', async () => {
    const named = saga('named', {
      state: z.object({ names: z.array(z.string()) }),
      upgrades: [({ name }) => ({ names: [name] })],
    }).start(Opened, { sagaId: 'id' }, (state) => ({ names: [...(state?.names ?? []), 'new'] }));
    const s = scenario(appOf(named));
    s.seed(named, 42, { names: ['now'] });
    s.seed(named, 'old', { name: 'then' }, { upgradeCount: 0 });

    await s.deliver([Opened({ id: '42' }), Opened({ id: 'old' })]);

    expect([s.find(named, 42).state, s.find(named, 'old').state]).toEqual([
      { names: ['now', 'new'] },
      { names: ['then', 'new'] },
    ]);
  });

  it('stops an event that causes itself', async () => {
    const echo = saga('echo', { state: z.null(), publishes: [Closed] }).start(
      Closed,
      { sagaId: 'id' },
      (_state, data, ctx) => {
        ctx.publish(Closed(data));
        return null;
      },
    );

    await expect(scenario(appOf(echo)).deliver(Closed({ id: 'a', at: new Date(0) }))).rejects.toThrow(
      /"echo" is still getting "Closed".*causes itself/,
    );
  });

  it('fails as the startup would, listing every cause', () => {
    const start = () =>
      scenario(appOf(saga('idle', { state: z.null() })), { settings: { 'saga.consumer.strat': 'latest' } });

    expect(start).toThrow(StartupError);
    expect(start).toThrow(/has no start[\s\S]*saga\.consumer\.start/);
  });

  it('says so when a step was not awaited', async () => {
    const bank = scenario(bankApp);
    const pending = bank.deliver(TransferRequested(request));

    expect(() => bank.sent(Debit)).toThrow('Await each');
    await pending;
  });

  it.each([
    ['an uncalled event', (s) => s.deliver(Debited), 'Debited(data)'],
    ['a command as an event', (s) => s.deliver(Debit(request)), 'Expected an event'],
    ['an event that no topic carries', (s) => s.deliver(Opened({ id: 'a' })), 'No topic carries'],
    ['a bare number as a duration', (s) => s.advance(5000), 'not a duration'],
    ['a name as a saga', (s) => s.find('transfer', 't-1'), 'not its name'],
    ['a saga of another app', (s) => s.find(saga('transfr', { state: z.null() }), 't-1'), 'Did you mean "transfer"'],
    ['an event as a command', (s) => s.sent(Debited), 'made by command()'],
    ['a seed that fails its schema', (s) => s.seed(transfer, 't-1', request), 'step'],
    ['events without an array', (s) => s.deliver(TransferRequested(request), Debited(request)), 'in an array'],
    ['a misspelt option', () => scenario(bankApp, { setings: {} }), 'Did you mean "settings"'],
    ['a misspelt option of seed', (s) => s.seed(transfer, 't-1', {}, { upgradecount: 0 }), '"upgradeCount"'],
    ['a bad date', () => scenario(bankApp, { now: 'soon' }), 'not a valid date'],
    ['something that is no app', () => scenario(transfer), 'defineApp'],
  ])('refuses %s', async (_, act, message) => {
    await expect(async () => act(scenario(bankApp))).rejects.toThrow(message);
  });
});
