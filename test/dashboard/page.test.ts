import { expect, it } from 'vitest';
import { ADDRESSES } from '../../lib/control/dashboard/page/api.js';
import { changes } from '../../lib/control/dashboard/page/changes.js';
import { ROUTES } from '../../lib/control/routes.js';

it.each(Object.entries(ADDRESSES))('asks for %s where the route table has it', (name, address) => {
  expect(address).toBe(`${ROUTES[name].method} ${ROUTES[name].path}`);
});

it('names the fields of a state that were changed, added and removed', () => {
  const before = { same: { a: [1] }, lines: [{ held: false }], gone: null, shape: [] };
  const after = { same: { a: [1] }, lines: [{ held: true }, 2], constructor: 'x', shape: {} };
  expect(changes(before, after)).toEqual([
    { path: 'lines[0].held', before: false, after: true },
    { path: 'lines[1]', before: undefined, after: 2 },
    { path: 'gone', before: null, after: undefined },
    { path: 'shape', before: [], after: {} },
    { path: 'constructor', before: undefined, after: 'x' },
  ]);
  expect(changes(1, 2)).toEqual([{ path: 'state', before: 1, after: 2 }]);
});
