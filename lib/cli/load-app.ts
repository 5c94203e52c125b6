import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { App } from '../definition/app.js';
import { describeError, StartupError } from '../definition/errors.js';
import * as sagaline from '../index.js';

export const DEFAULT_APP = 'sagaline.app.ts';

export async function loadApp(file = DEFAULT_APP): Promise<App> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new StartupError([`There is no app file at ${path}. Name yours with --app FILE.`]);
  // A command that goes through an API starts faster without it.
  const { createJiti } = await import('jiti');
  // The app gets this copy of the package, so one engine serves both.
  const jiti = createJiti(import.meta.url, { virtualModules: { sagaline } });
  const app = await jiti.import<App>(path, { default: true }).catch((error: unknown) => {
    const place = (error as Error)?.stack?.split('\n').find((line) => /^ +at /.test(line) && line.includes(path));
    throw new StartupError([
      `${file} cannot be loaded: ${describeError(error).trim()}${place ? ` (${place.trim()})` : ''}`,
    ]);
  });
  if (!app?.topics) throw new StartupError([`${file} exports no app. End it with: export default defineApp({ … })`]);
  return app;
}
