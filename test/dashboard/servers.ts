import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { serve } from '../../lib/cli/serve.js';
import { localControl } from '../../lib/control/local.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { runWorker } from '../../lib/runtime/worker/worker.js';
import { createFolder } from '../support/cli.js';
import { createAppDatabase } from '../support/database.js';
import shop from './shop.js';

export const SHOP = fileURLToPath(new URL('shop.ts', import.meta.url));

export const DEAD_LETTERS = { 'saga.consumer.error-handler': 'dead-letter-key' };

export function placed(orderId: string, customer = 'buyer@example.com', items?: object[]) {
  return { id: `placed-${orderId}`, type: 'OrderPlaced', data: { orderId, customer, cents: 4200, items } };
}

/** In any currency but EUR, it breaks the order's handler until the shop is mended. In none, it does for good. */
export function paid(orderId: string, currency = 'EUR') {
  return { id: `paid-${orderId}`, type: 'PaymentTaken', data: { orderId, currency } };
}

export function noted(orderId: string, note: string) {
  return { type: 'NoteAdded', data: { orderId, note } };
}

/** What `sagaline run --port` does, in this process, which saves seconds for each test. */
export async function serveApp(app, { settings, database: given } = {}) {
  const database = given ?? (await createAppDatabase());
  const engine = await openEngine(app, { database: database.url, settings, intent: 'deploy' });
  const api = await serve(localControl(engine), { host: '127.0.0.1', port: 0 }, engine.log);
  const running = new AbortController();
  const worker = runWorker(engine, running.signal);
  onTestFinished(async () => {
    running.abort();
    await Promise.all([worker, api.close()]);
    await engine.storage.close();
  });
  return { url: api.url, database, engine, stopWorker: () => running.abort() };
}

/** A new file for the shop to look for, in this process and in those that are given `env`. */
export function breakShop() {
  const env = { SHOP_MENDED_FILE: join(createFolder(), 'mended') };
  vi.stubEnv('SHOP_MENDED_FILE', env.SHOP_MENDED_FILE);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { env, mend: () => writeFileSync(env.SHOP_MENDED_FILE, '') };
}

/** Calls to the API of a running shop. */
export function shopAt(url: string, token?: string) {
  const headers = { authorization: `Bearer ${token}` };
  const get = async (path: string) => (await fetch(`${url}/actuator/${path}`, { headers })).json();
  const order = (id: string) => get(`sagas/order/instance?id=${encodeURIComponent(id)}&orElse=skips`);
  async function publish(...events: object[]) {
    const response = await fetch(`${url}/events`, { method: 'POST', headers, body: JSON.stringify(events) });
    expect(response.status, await response.text()).toBe(200);
  }
  return {
    url,
    get,
    order,
    publish,
    /** Takes an order as far as waiting for its payment. */
    async place(id: string, customer?: string) {
      await publish(placed(id, customer));
      await expect.poll(async () => (await order(id)).state?.step).toBe('paying');
    },
  };
}

/** The shop, on a database of its own. */
export async function startShop(settings?: object) {
  const { mend } = breakShop();
  const served = await serveApp(shop, { settings });
  return { ...served, ...shopAt(served.url), mend };
}
