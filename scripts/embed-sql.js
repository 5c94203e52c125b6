// Embeds sql/ in a module, so that a bundle needs no loose files.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const root = new URL('../', import.meta.url);

function readFolder(path) {
  const folder = new URL(`${path}/`, root);
  const names = readdirSync(folder).filter((name) => name.endsWith('.sql'));
  return Object.fromEntries(
    names.sort().map((name) => [name.slice(0, -4), readFileSync(new URL(name, folder), 'utf8')]),
  );
}

for (const dialect of readdirSync(new URL('sql/', root))) {
  const constants = readdirSync(new URL(`sql/${dialect}/`, root)).map(
    (folder) => `export const ${folder} = ${JSON.stringify(readFolder(`sql/${dialect}/${folder}`), null, 2)};\n`,
  );
  writeFileSync(
    new URL(`lib/storage/${dialect}/sql.generated.ts`, root),
    `// Generated from sql/${dialect}.\n${constants.join('')}`,
  );
}
