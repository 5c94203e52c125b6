import fc from 'fast-check';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { KEYS } from '../../lib/settings/keys.js';
import { resolveSettings } from '../../lib/settings/resolve.js';
import { readSources } from '../../lib/settings/sources.js';
import { ACCIDENT, app, damaged, json, RUNS, text } from './fixture.js';

const resolve = (env, settings?) => resolveSettings(app, readSources(app, { env, settings, cwd: import.meta.dirname }));
const camel = (key: string) => key.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
const toVariable = (key: string) => `SAGALINE_${key.toUpperCase().replace(/\W+/g, '_')}`;

/** Nests a dotted key wherever `splits` says so. */
function nest(key: string, splits: boolean[], value: unknown) {
  let place = 0;
  const levels = key.replaceAll('.', () => (splits[place++] ? '/' : '.')).split('/');
  return levels.reduceRight((inner, name) => ({ [name]: inner }), value);
}

const splits = fc.array(fc.boolean(), { minLength: 5, maxLength: 5 });
const anyKey = fc.constantFrom(...KEYS.keys()).map((key) => key.replace('*', '[shop.order]'));

it('reads one duration however its key and its value are spelt, and from every source', () => {
  const duration = fc.tuple(fc.nat(23), fc.nat(59), fc.integer({ min: 1, max: 59 }));
  fc.assert(
    fc.property(duration, fc.nat(2), splits, fc.boolean(), fc.nat(3), ([h, m, s], form, where, isCamel, source) => {
      const ms = ((h * 60 + m) * 60 + s) * 1000;
      const value = [`${ms}ms`, `${h}h${m}m${s}s`, `PT${h}H${m}M${s}S`][form];
      const key = 'saga.consumer.retry.max-delay';
      const map = nest(isCamel ? camel(key) : key, where, value);
      const env = [
        {},
        { SAGALINE_SETTINGS_JSON: JSON.stringify(map) },
        { SAGALINE_SETTINGS_JSON: stringify(map) },
        { [toVariable(key)]: value },
      ][source];

      const { settings, causes } = resolve(env, source === 0 ? map : undefined);

      expect(causes).toEqual([]);
      expect(settings.sagas.get('shop.order').retry.maxDelay).toBe(ms);
    }),
    RUNS,
  );
});

it('answers any key, value or text with usable settings, and with causes that name their source', () => {
  const value = fc.oneof(json, damaged(fc.constantFrom('5m', 'PT1H', '16', 'forever', 'halt')));
  const map = fc.tuple(fc.oneof(anyKey, damaged(anyKey)), splits, value).map((parts) => nest(...parts));
  const env = fc.oneof(
    map.map((each) => ({ SAGALINE_SETTINGS_JSON: JSON.stringify(each) })),
    damaged(map.map((each) => stringify(each))).map((each) => ({ SAGALINE_SETTINGS_JSON: each })),
    fc.tuple(anyKey, text).map(([key, each]) => ({ [toVariable(key)]: each })),
  );
  fc.assert(
    fc.property(env, (variables) => {
      const { settings, causes } = resolve(variables);

      for (const cause of causes) {
        expect(cause).toMatch(/SAGALINE_/);
        expect(cause).not.toMatch(ACCIDENT);
        expect(cause).not.toMatch(/\p{Cc}/u);
      }
      const { retry, ...consumer } = settings.sagas.get('shop.order');
      for (const each of Object.values({ ...retry, ...consumer }))
        if (typeof each === 'number') expect(each).toBeGreaterThanOrEqual(0);
    }),
    RUNS,
  );
});
