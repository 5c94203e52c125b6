// Bundles the dashboard's page into dist/dashboard.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = new URL('../', import.meta.url);
const license = readFileSync(new URL('LICENSE', import.meta.resolve('preact/package.json')), 'utf8');

await build({
  absWorkingDir: fileURLToPath(new URL('lib/control/dashboard/page/', root)),
  entryPoints: ['dashboard.tsx', 'dashboard.css', 'index.html', 'icon.svg'],
  outdir: fileURLToPath(new URL('dist/dashboard/', root)),
  loader: { '.html': 'copy', '.svg': 'copy' },
  banner: { js: `/*! Includes Preact.\n\n${license}*/` },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
});
