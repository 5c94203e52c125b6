// Runs before each test file. Files take turns in a process, which loads each package once, and none must see the last one's traces.
import { afterAll, vi } from 'vitest';

// Our own modules keep state: clients, and the count of the handlers that are running.
vi.resetModules();

const env = { ...process.env };
const cwd = process.cwd();

afterAll(() => {
  vi.useRealTimers().unstubAllGlobals().unstubAllEnvs();
  // One by one, since Node follows a change of TZ only on the real `process.env`.
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
});
