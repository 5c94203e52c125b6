import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

it('refuses input that is past a limit, endless or not, within a heap of 128 MiB', { timeout: 300_000 }, async () => {
  const script = fileURLToPath(new URL('past-limits.ts', import.meta.url));

  const { stdout } = await promisify(execFile)(process.execPath, ['--max-old-space-size=128', '--import=tsx', script]);

  const saying = (text: string) => expect.stringContaining(text);
  expect(JSON.parse(stdout)).toEqual({
    'events file: an endless line': saying('limit of 4 MiB'),
    'events file: endless brackets': saying('limit of 4 MiB'),
    'events file: deep data': saying('more than 64 deep'),
    'events file: large data': saying('the limit is 256 KiB'),
    'events file: many escapes': saying('the limit is 256 KiB'),
    'events file: many values': saying('more than 131072 values'),
    'events file: many rounded numbers': saying('more than 131072 values'),
    'events file: a long type': saying('No topic carries'),
    'ingress: deep data': saying('more than 64 deep'),
    'ingress: large data': saying('the limit is 256 KiB'),
    'ingress: a deep extension': saying('"data": It is missing'),
    'settings: a huge file': saying('limited to 256 KiB'),
    'settings: deep lists': saying('nested too deep'),
    'settings: aliases that multiply': saying('Excessive alias count'),
    'settings: a long key': saying('There is no setting'),
    'request: an endless body': saying('limit of 65536 bytes'),
    'request: a deep body': saying('must be a JSON object'),
    'statement: a huge parameter number': saying('0 values were given'),
    'statement: many unclosed quotes': saying('0 values were given'),
  });
});
