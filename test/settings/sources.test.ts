import { describe, expect, it } from 'vitest';
import { appWith, load } from './fixture.js';

describe('sources', () => {
  it('win in the order defineApp, connect, file, JSON variable, single variable', async () => {
    const keys = ['partitions', 'concurrency-limit', 'polling.batch-size', 'retry.max-attempts'];
    const from = (first) => Object.fromEntries(keys.slice(first).map((key) => [`saga.consumer.${key}`, first + 1]));
    const { entries } = await load({
      app: appWith(undefined, { settings: { 'commands.concurrency-limit': 9, 'saga.retention': '1d' } }),
      settings: { ...from(0), 'saga.retention': '2d' },
      yaml: JSON.stringify(from(1)),
      env: { SAGALINE_SETTINGS_JSON: JSON.stringify(from(2)), SAGALINE_SAGA_CONSUMER_RETRY_MAX_ATTEMPTS: '4' },
    });

    expect(entries).toMatchObject({
      'commands.concurrency-limit': { value: 9, source: 'defineApp()' },
      'saga.retention': { value: '2d', source: 'connect()' },
      'saga.consumer.partitions': { value: 1, source: 'connect()' },
      'saga.consumer.concurrency-limit': { value: 2, source: 'sagaline.yaml' },
      'saga.consumer.polling.batch-size': { value: 3, source: 'SAGALINE_SETTINGS_JSON' },
      'saga.consumer.retry.max-attempts': { value: 4, source: 'SAGALINE_SAGA_CONSUMER_RETRY_MAX_ATTEMPTS' },
    });
  });

  it('report settings in code that contain themselves', async () => {
    const settings = { saga: {} };
    settings.saga.consumer = settings;
    expect((await load({ settings })).causes).toEqual([expect.stringContaining('connect(): It contains itself')]);
  });

  it('never repeat a password', async () => {
    const url = 'https://ada:hunter2@example.com';
    const { causes } = await load({
      yaml: `database: ${url}\ncommands.queues.pay: ${url}`,
      env: { SAGALINE_DB_URL: url, SAGALINE_SETTINGS_JSON: `{"database": "${url}"` },
    });

    expect(causes).toHaveLength(4);
    expect(causes.join()).not.toContain('hunter2');
  });
});

describe('a settings file', () => {
  const clean = '# café\nsaga.consumer:\n  start: earliest\n  partitions: 8\n';

  it.each(
    Object.entries({
      'a byte-order mark': `\uFEFF${clean}`,
      CRLF: clean.replaceAll('\n', '\r\n'),
      'CR alone, after a comment': clean.replaceAll('\n', '\r'),
      'no-break spaces': clean.replaceAll(' ', '\u00A0'),
      'a Latin-1 comment': Buffer.from(clean, 'latin1'),
      'document markers': `---\n${clean}...\n`,
      'a merge key':
        'sagas:\n  "[shop.order]": &a { consumer: { start: earliest, partitions: 8 } }\n  dunning: { <<: *a }',
      'JSON with tabs': JSON.stringify(
        { $schema: 'x', 'saga.consumer': { start: 'earliest', partitions: 8 } },
        null,
        '\t',
      ),
    }),
  )('with %s reads as a clean one', async (_, yaml) => {
    expect(await load({ yaml })).toMatchObject({ causes: [], dunning: { start: 'earliest', partitions: 8 } });
  });

  it.each(['', '# nothing yet\n', '{}'])('holding %j sets nothing', async (yaml) => {
    expect(await load({ yaml })).toEqual(await load());
  });

  it.each([
    ['UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le'), 'UTF-16 or binary. Save it as UTF-8'],
    ['tabs', 'saga:\n\tretention: 1d', 'line 2, column 1: Tabs are not allowed'],
    ['a repeated key', 'saga.retention: 1d\nsaga.retention: 2d', 'line 2, column 1: Map keys must be unique'],
    ['two documents', `${clean}---\n${clean}`, 'line 5, column 1: A second document'],
    ['brackets without quotes', 'sagas:\n  [shop.order]: { retention: 1d }', 'in quotes'],
    ['a // comment', '// ours\n{"saga.retention":"1d"}', 'Start comments with #'],
    ['a list', '- saga.retention: 1d', 'must be a map'],
    ['an unknown alias', 'saga: *nope', 'nope'],
    ['too many bytes', '#'.repeat(300_000), 'limited to 256 KiB'],
  ])('with %s is refused, naming the cause', async (_, yaml, cause) => {
    const { causes } = await load({ yaml });
    expect(causes).toEqual([expect.stringContaining(cause)]);
    expect(causes[0]).toMatch(/^sagaline\.yaml: /);
  });

  it('that is named replaces sagaline.yaml', async () => {
    const files = { 'sagaline.yaml': clean, 'prod.json': '{"saga.consumer.partitions": 4}' };
    expect((await load({ files, file: 'prod.json' })).dunning).toMatchObject({ start: 'latest', partitions: 4 });
  });

  it.each(['missing.yaml', '.'])('named %s is reported as unreadable', async (file) => {
    expect((await load({ file })).causes).toEqual([expect.stringContaining('cannot be read')]);
  });

  it('called sagaline.yml is not passed over in silence', async () => {
    const { causes } = await load({ files: { 'sagaline.yml': clean } });
    expect(causes).toEqual(['sagaline.yml: Rename it to sagaline.yaml.']);
  });
});

describe('a variable', () => {
  it.each(['shop.order', 'ShopOrder', 'shop-order', 'sho_porder'])('finds the saga type %s', async (type) => {
    const env = { SAGALINE_SAGAS_SHOP_ORDER_CONSUMER_START_TIMEOUT: '0' };
    const { settings } = await load({ app: appWith([type, 'shop']), env });
    expect([...settings.sagas.values()].map(({ startTimeout }) => startTimeout)).toEqual([0, 60_000]);
  });

  it.each([
    [{ SAGALINE_SAGA_CONSUMER_STRAT: 'x' }, 'Did you mean "SAGALINE_SAGA_CONSUMER_START"?'],
    [{ SAGALINE_DATABASE_URI: 'x' }, 'Did you mean "SAGALINE_DATABASE_URL"?'],
    [{ SAGALINE_SAGAS_DUNING_RETENTION: '1d' }, 'Did you mean "SAGALINE_SAGAS_DUNNING_RETENTION"?'],
    [{ SAGALINE_SAGAS_A_B_RETENTION: '1d' }, 'matches both sagas.[a.b].retention and sagas.a-b.retention'],
    [{ SAGALINE_SAGAS_DUN_NING_RETENTION: '1d', SAGALINE_SAGAS_DUNNING_RETENTION: '2d' }, 'both set'],
    [{ SAGALINE_SAGA_CONSUMER_PARTITIONS: '' }, 'SAGALINE_SAGA_CONSUMER_PARTITIONS, saga.consumer.partitions: ""'],
    [{ SAGALINE_SETTINGS_JSON: '{"saga": ' }, 'SAGALINE_SETTINGS_JSON: Not valid YAML or JSON'],
  ])('in %j is refused', async (env, cause) => {
    const { causes } = await load({ app: appWith(['dunning', 'a.b', 'a-b']), env });
    expect(causes).toEqual([expect.stringContaining(cause)]);
  });

  it('that nothing reads is refused, though it looks like the flag --url', async () => {
    const { causes } = await load({ env: { SAGALINE_URL: 'http://127.0.0.1:7242' } });
    expect(causes).toEqual([expect.stringContaining('"SAGALINE_URL" is not a setting')]);
  });

  it('that is not a setting is left alone', async () => {
    const names = ['DATABASE_URL', 'API_TOKEN', 'LOG_LEVEL', 'DEPLOYMENT', 'TEST_POSTGRES'];
    const env = Object.fromEntries(names.map((name) => [`SAGALINE_${name}`, 'x']));
    expect(await load({ env: { ...env, PATH: '/bin', SAGALINE_UNSET: undefined } })).toEqual(await load());
  });
});
