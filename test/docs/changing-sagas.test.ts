import { writeFileSync } from 'node:fs';
import { readBlocks } from '../support/markdown.js';

// The page holds a test of its own.
const file = new URL('changing-sagas.generated.ts', import.meta.url);
writeFileSync(
  file,
  readBlocks('docs/changing-sagas.md', 'ts')
    .map(({ code }) => code)
    .join('\n'),
);
await import(file.href);
