import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest';
import { findChromium } from '../../scripts/programs.js';
import { createFolder, startCli } from '../support/cli.js';
import { createDatabase, describePostgres } from '../support/database.js';

export const SHOP = fileURLToPath(new URL('shop.ts', import.meta.url));

const executablePath = findChromium();

let browser: Browser;

/** A suite that is skipped when there is no Chromium, or no PostgreSQL server. */
export function describeBrowser(name: string, body: () => void) {
  if (!executablePath) {
    console.warn('There is no chromium on the PATH, so the dashboard is not tested. On Debian: apt install chromium');
    return describe.skip(name, body);
  }
  describePostgres(name, () => {
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    });
    afterAll(() => browser?.close());
    body();
  });
}

/** A page that fails its test if it throws, breaks its CSP or asks another origin for anything. */
export async function openPage(url: string, options?: BrowserContextOptions): Promise<Page> {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults: string[] = [];
  page.setDefaultTimeout(20_000);
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export function placed(orderId: string, customer = 'buyer@example.com') {
  return { id: `placed-${orderId}`, type: 'OrderPlaced', data: { orderId, customer, cents: 4200 } };
}

/** In any currency but EUR, it breaks the order's handler until the shop is mended. */
export function paid(orderId: string, currency = 'EUR') {
  return { id: `paid-${orderId}`, type: 'PaymentTaken', data: { orderId, currency } };
}

/** The shop under `sagaline dev`, on a database of its own. */
export async function startShop(env: Record<string, string> = {}) {
  const cwd = createFolder();
  const { url: database } = await createDatabase();
  const dev = startCli(['dev', '--app', SHOP, '--database', database, '--port', '0'], { cwd, env });
  const url = await dev.url();
  const headers = { authorization: `Bearer ${env.SAGALINE_API_TOKEN}` };
  const get = async (path: string) => (await fetch(`${url}/actuator/${path}`, { headers })).json();
  const order = (id: string) => get(`sagas/order/instance?id=${encodeURIComponent(id)}`);
  async function publish(...events: object[]) {
    const response = await fetch(`${url}/events`, { method: 'POST', headers, body: JSON.stringify(events) });
    expect(response.status, await response.text()).toBe(200);
  }
  return {
    url,
    dev,
    database,
    get,
    order,
    publish,
    /** Takes an order as far as waiting for its payment. */
    async place(id: string, customer?: string) {
      await publish(placed(id, customer));
      await expect.poll(async () => (await order(id)).state?.step).toBe('paying');
    },
    mend: () => writeFileSync(join(cwd, 'mended'), ''),
  };
}

/** The text of what `selector` finds, polled until the assertion holds. */
export function seen(page: Page, selector = 'main') {
  return expect.poll(async () => (await page.locator(selector).allInnerTexts()).join('\n'));
}

export function press(page: Page, name: string) {
  return page.getByRole('button', { name, exact: true }).click();
}

export function follow(page: Page, name: string | RegExp) {
  return page.getByRole('link', { name, exact: true }).first().click();
}
