import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { describeBrowser, follow, openPage, paid, press, seen, startShop } from './browser.js';

async function confirmWithReason(page: Page, verb: string, reason: string) {
  await page.getByLabel('Reason').fill(reason);
  await press(page, verb);
}

describeBrowser('acting from the dashboard', () => {
  it('shows a halt and its timeline, previews and retries, and sees the saga finish', async () => {
    const shop = await startShop();
    await shop.place('o-1');
    const page = await openPage(shop.url);
    await seen(page, '.health').toBe('Up');

    await shop.publish(paid('o-1', 'CHF'));
    await seen(page, '.findings').toMatch(/"order" is halted.*No exchange rate for CHF/s);
    await expect.poll(() => page.title()).toContain('Down');
    await follow(page, 'o-1');
    await seen(page, '.timeline').toMatch(
      /OrderPlaced.*ReserveStock.*StockReserved.*step "reserving" → "paying".*TakePayment.*paymentTimeout/s,
    );

    await press(page, 'Preview retry…');
    await seen(page, 'dialog').toContain('1 message would fail again');
    await press(page, 'Cancel');
    shop.mend();
    await press(page, 'Preview retry…');
    await seen(page, 'dialog').toMatch(/1 message would be applied.*OrderCompleted/s);
    expect(await shop.get('consumers/saga/order')).toMatchObject({ state: 'halted', actions: [] });

    await press(page, 'Retry');
    await seen(page, '.timeline').toContain('step "paying" → "done"');
    await seen(page, '.heading').toContain('ended');
    await seen(page, '.health').toBe('Up');
    const { actions } = await shop.get('consumers/saga/order');
    expect(actions).toMatchObject([{ action: 'retry', actor: expect.stringContaining('dashboard') }]);
  });

  it('skips a message only with a reason, and redelivers it from its explanation', async () => {
    const shop = await startShop();
    await shop.place('o-1');
    await shop.publish(paid('o-1', 'CHF'));
    const page = await openPage(`${shop.url}/#/undelivered?type=order`);
    await seen(page, 'table').toContain('No exchange rate for CHF');

    await page.getByRole('table').getByRole('button', { name: 'Skip…' }).click();
    await confirmWithReason(page, 'Skip', '  ');
    await seen(page, 'dialog [role=alert]').toContain('must not be empty');
    await confirmWithReason(page, 'Skip', 'rates are down');
    await seen(page).toContain('Nothing is undelivered.');

    shop.mend();
    await follow(page, 'Explain');
    await page.getByLabel('Event id').fill('paid-o-1');
    await press(page, 'Explain');
    await seen(page, 'table').toMatch(/skipped.*rates are down.*not-handled/s);
    await press(page, 'Redeliver…');
    await press(page, 'Redeliver');
    await seen(page, 'table').toContain('It was applied');
    expect((await shop.order('o-1')).state.step).toBe('done');
  });

  it('leads from health to dead-lettered commands, and skips one and retries another', async () => {
    const shop = await startShop();
    for (const id of ['o-1', 'o-2']) await shop.place(id, 'nobody');
    await shop.publish(paid('o-1'), paid('o-2'));
    const page = await openPage(shop.url);
    await seen(page, '.findings').toContain('2 dead-lettered commands');
    await follow(page, 'See the commands');
    await seen(page, 'table').toMatch(/waits for an operator.*nobody is no mail address/s);

    await page.getByRole('row', { name: 'o-1' }).getByRole('button', { name: 'Skip…' }).click();
    await confirmWithReason(page, 'Skip', 'sent by post');
    await seen(page, 'table').not.toContain('o-1');
    shop.mend();
    await press(page, 'Retry…');
    await press(page, 'Retry');
    await seen(page, '[role=status]').toBe('Gave 1 command fresh attempts.');
    await expect.poll(async () => (await shop.get('commands')).items).toEqual([]);
  });

  it('pauses, resumes, searches and terminates by keyboard alone', async () => {
    const shop = await startShop();
    await shop.place('o-1');
    const page = await openPage(shop.url);
    const focused = () =>
      page.evaluate(() => (document.activeElement.labels?.[0] ?? document.activeElement).textContent);
    async function enter(name: string, text = '') {
      await page.getByText(name, { exact: true }).first().waitFor();
      for (let presses = 0; presses < 40 && (await focused()) !== name; presses++) await page.keyboard.press('Tab');
      expect(await focused()).toBe(name);
      await page.keyboard.type(text);
      await page.keyboard.press('Enter');
    }

    await enter('order');
    await enter('Pause…');
    await seen(page, 'dialog').toContain('Pause order?');
    await page.keyboard.press('Escape');
    await expect.poll(focused).toBe('Pause…');
    expect((await shop.get('consumers/saga/order')).actions).toEqual([]);
    await enter('Pause…');
    await enter('Pause');
    await seen(page, '.heading').toContain('paused');
    await enter('Resume…');
    await enter('Resume');
    await seen(page, '.heading').toContain('running');

    await enter('Instances');
    await enter('Saga id', 'o-1');
    await enter('Terminate…');
    await enter('Reason, for the record', 'a test order');
    await seen(page, '[role=status]').toContain('Dropped 1 deadline');
    await seen(page, '.timeline').toMatch(/terminate.*a test order/s);
  });
});
