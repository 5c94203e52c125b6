import { command, defineApp, event, isoDate } from 'sagaline';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { toNewEvents } from '../../lib/definition/topics.js';

const Paid = event('Paid', z.object({ orderId: z.string(), at: isoDate.optional() }));
const Noted = event('Noted', z.unknown());
const Ship = command('Ship', z.object({ orderId: z.string() }));
const order = { orderId: 'o' };
const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));

describe('calling a definition', () => {
  it('makes a message without the keys that its schema does not declare', () => {
    expect(Ship({ ...order, secret: 1 })).toEqual({ kind: 'command', type: 'Ship', data: order });
  });

  it.each([
    ['a bare id', 'e-1', 'Paid() takes its options in a plain object: { id, metadata }.'],
    ['an instance of a class', new Map(), 'in a plain object'],
    ['a misspelt option', { ID: 'e-1', metadata: {} }, 'Paid() does not take the option "ID". Did you mean "id"?'],
  ])('refuses %s, which would leave the event with a random id', (_, options, cause) => {
    expect(() => Paid(order, options)).toThrow(cause);
  });

  it('can be given to map', () => {
    expect([order, order].map(Paid)).toEqual([Paid(order), Paid(order)]);
  });

  it('copies its data and metadata', () => {
    const [data, metadata] = [{ ...order, at: new Date(5) }, { user: 'u' }];

    const message = Paid(data, { id: 'e', metadata });
    data.at.setTime(6);
    metadata.user = 'v';

    expect(message).toEqual({
      kind: 'event',
      type: 'Paid',
      id: 'e',
      data: { ...order, at: new Date(5) },
      metadata: { user: 'u' },
    });
  });

  it('takes no data for z.void()', () => {
    expect(event('Ping', z.void())().data).toBeUndefined();
  });

  it.each([
    ['data that fails its schema', () => Paid({ orderId: 1 }), /data of Paid.*orderId/],
    ['an invalid date', () => Paid({ ...order, at: new Date('x') }), /data of Paid.*at:/],
    ['an empty id', () => Paid(order, { id: '' }), /id of Paid.*not empty/],
    ['an id with a NUL', () => Paid(order, { id: 'a\0' }), /NUL/],
    ['an id with a lone surrogate', () => Paid(order, { id: '\ud800' }), /lone surrogate/],
    ['metadata that is not a map', () => Paid(order, { metadata: ['a'] }), /map of strings/],
    ['metadata with a number', () => Paid(order, { metadata: { tries: 1 } }), /"tries" is not a string/],
    ['a bigint in free-form data', () => Noted({ n: 1n }), /data of Noted.*JSON/],
  ])('refuses %s', (_, make, message) => {
    expect(make).toThrow(expect.objectContaining({ code: 'invalid-input', message: expect.stringMatching(message) }));
  });

  it.each([
    ['256 KiB', (bytes) => Noted('x'.repeat(bytes - 2)), 256 * 1024],
    ['256 KiB', (count) => Noted('€'.repeat(count)), Math.floor((256 * 1024 - 2) / 3)],
    ['64 deep', (depth) => Noted(nested(depth)), 64],
    ['512 bytes', (count) => Noted(null, { id: 'é'.repeat(count) }), 256],
    ['8 KiB', (bytes) => Noted(null, { metadata: { a: 'x'.repeat(bytes - 8) } }), 8192],
  ])('goes up to the limit of %s and names it beyond (case %#)', (limit, make, most) => {
    expect(make(most).type).toBe('Noted');
    expect(() => make(most + 1)).toThrow(
      expect.objectContaining({ code: 'limit-exceeded', message: expect.stringContaining(limit) }),
    );
  });

  it('refuses circular data', () => {
    const loop = { self: null };
    loop.self = loop;

    expect(() => Noted(loop)).toThrow('circular');
  });
});

describe('events on their way to a topic', () => {
  const app = defineApp({ name: 'shop', topics: { 'event-store': [Paid], capture: [Noted] } });
  const newId = () => 'new';

  it('take their stored form, with their own metadata over what they inherit', () => {
    const paid = Paid({ ...order, at: new Date(0) }, { metadata: { a: 'own' } });

    expect(toNewEvents(app, paid, { stream: 's', newId, inherited: { a: 'x', b: 'y' } })).toEqual([
      {
        id: 'new',
        type: 'Paid',
        stream: 's',
        data: '{"orderId":"o","at":"1970-01-01T00:00:00.000Z"}',
        metadata: '{"a":"own","b":"y"}',
      },
    ]);
  });

  it.each([
    [Paid(order), {}, 'Append it to a stream'],
    [Noted(null), { stream: 's' }, 'Publish it without a stream'],
    [Paid(order), { stream: undefined }, 'The stream name'],
    [event('Payed', z.null())(null), {}, 'Did you mean "Paid"'],
    [Ship(order), {}, 'Send commands and publish events'],
    [Noted, {}, 'Noted(data)'],
    [{ kind: 'event', type: 'Paid', data: {} }, { stream: 's' }, 'orderId'],
  ])('are refused with the fix (case %#)', (events, options, message) => {
    expect(() => toNewEvents(app, events, { ...options, newId })).toThrow(message);
  });
});
