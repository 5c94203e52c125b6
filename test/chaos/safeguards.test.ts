import { expect, it } from 'vitest';
import { cut, ROOT, SAFEGUARDS } from './safeguards.js';

// The rounds take minutes, so they run by hand: `npm run chaos -- safeguards`.
it.each(Object.entries(SAFEGUARDS))('can still find the code of the safeguard %s', async (_, { cuts }) => {
  for (const each of cuts) await expect(cut(ROOT, each)).resolves.toContain(each[2]);
});
