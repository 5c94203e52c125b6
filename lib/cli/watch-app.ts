import { resolve } from 'node:path';
import { DEFAULT_FILE } from '../settings/sources.js';
import { DEFAULT_APP } from './load-app.js';
import type { Flags } from './target.js';

/** Calls `changed` when the app, a file that it imports or the settings file changes. Gives a function that ends that. */
export async function watchApp(
  { app = DEFAULT_APP, settings = DEFAULT_FILE }: Flags,
  changed: () => void,
): Promise<() => Promise<void>> {
  // The bundle is thrown away. Making it finds the imports, even those that are broken or missing.
  const { context, stop } = await import('esbuild');
  let built = (): void => {};
  const firstBuild = new Promise<void>((done) => {
    built = done;
  });
  const watcher = await context({
    entryPoints: [resolve(app)],
    bundle: true,
    write: false,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    logLevel: 'silent',
    plugins: [
      {
        name: 'reload',
        setup(build) {
          build.onLoad({ filter: /./ }, () => ({ watchFiles: [resolve(settings)] }));
          build.onEnd(() => built());
        },
      },
    ],
  });
  await watcher.watch();
  await firstBuild;
  built = changed;
  return stop;
}
