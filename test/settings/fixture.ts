import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import * as z from 'zod';
import { defineApp, saga } from '../../lib/index.js';
import { resolveSettings } from '../../lib/settings/resolve.js';
import { readSources } from '../../lib/settings/sources.js';

export function appWith(types = ['dunning', 'shop.order'], options = {}) {
  const sagas = types.map((type) => saga(type, { state: z.object({}) }));
  return defineApp({ name: 'shop', topics: {}, sagas, ...options });
}

export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'sagaline-settings-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** Reads and resolves settings in a fresh folder that holds `files`, or `yaml` as its sagaline.yaml. */
export async function load({ app = appWith(), yaml, files, env = {}, ...options } = {}) {
  const cwd = folderWith(yaml === undefined ? files : { 'sagaline.yaml': yaml });
  const { settings, causes } = resolveSettings(app, await readSources(app, { ...options, env, cwd }));
  const entries = Object.fromEntries(settings.entries.map(({ key, ...entry }) => [key, entry]));
  return { settings, causes, entries, dunning: settings.sagas.get('dunning'), order: settings.sagas.get('shop.order') };
}
