import { expect, it } from 'vitest';
import { startCli } from '../support/cli.js';
import { describeBrowser, follow, openPage, paid, placed, press, SHOP, seen, startShop } from './browser.js';

describeBrowser("the dashboard's views", () => {
  it('keeps markup in ids, state and errors as text, within a narrow window, at links that can be shared', async () => {
    const markup = '<img src=x class=planted>';
    const id = `../a/b %2F?x=1&y+z#"'😀${markup}${'w'.repeat(200)}`;
    const shop = await startShop();
    await shop.place(id, `</pre>${markup}`);
    await shop.publish(paid(id, `\`${markup}\``));
    const page = await openPage(shop.url, { viewport: { width: 360, height: 700 } });
    async function check(...texts: string[]) {
      for (const text of texts) await seen(page).toContain(text);
      expect(await page.locator('.planted').count()).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    }

    await check(id, `No exchange rate for \`${markup}\``);
    await follow(page, id);
    await check('Timeline', `</pre>${markup}`);
    await seen(await openPage(page.url()), 'h1').toBe(`order / ${id}`);
    await press(page, 'Preview retry…');
    await check();
    await seen(page, 'dialog').toContain(`It would fail: No exchange rate for \`${markup}\``);
    await press(page, 'Cancel');
    await follow(page, `paid-${id}`);
    await check('What became of PaymentTaken', id);
    await follow(page, 'Deadlines');
    await check('It is not due yet.', id);
  });

  it('pages instances, searches them by field and by key, and a shared link brings the search back', async () => {
    const shop = await startShop();
    await shop.publish(...Array.from({ length: 101 }, (_, n) => placed(`o-${1000 + n}`, `buyer-${n}@example.com`)));
    await expect.poll(async () => (await shop.order('o-1100')).state?.step).toBe('paying');
    const page = await openPage(`${shop.url}/#/instances?type=order`);
    await follow(page, 'Next page');
    await seen(page, 'tbody a').toBe('o-1100');

    await page.getByLabel('Status').selectOption('active');
    await page.getByLabel('State field').fill('customer');
    await page.getByLabel('Field value').fill('buyer-7@example.com');
    await press(page, 'Search');
    await seen(page, 'tbody a').toBe('o-1007');
    const shared = await openPage(page.url());
    await seen(shared, 'tbody a').toBe('o-1007');
    expect(await shared.getByLabel('Status').inputValue()).toBe('active');
    await page.goBack();
    await seen(page, 'tbody a').toBe('o-1100');
    expect(await page.getByLabel('State field').inputValue()).toBe('');

    await page.getByLabel('Key: payment').fill('pay-o-1042');
    await press(page, 'Find');
    await seen(page, 'tbody a').toBe('o-1042');
    await follow(page, 'o-1042');
    await seen(page, '.keys').toBe('payment pay-o-1042');
    await seen(page, '.timeline').toMatch(/Associates\s+payment pay-o-1042/);
  });

  it('says when there is nothing to show, when a link is wrong, and when the API is gone', async () => {
    const shop = await startShop();
    const page = await openPage(shop.url);
    for (const [place, text] of [
      ['commands', 'No command is outstanding.'],
      ['deadlines', 'No deadline is scheduled.'],
      ['instances?type=order', 'No instance has started yet.'],
      ['instances?type=order&status=ended', 'No instance matches.'],
      ['instances?type=order&idleFor=soon', '"soon"'],
      ['saga?type=ordr', 'Did you mean "order"?'],
      ['instance?type=order&id=o-9', 'has no instance "o-9"'],
      ['explain?id=e-9', '"e-9"'],
      ['constructor', 'There is no such page'],
      ['overview', 'receipt'],
      ['saga', 'There is no such page'],
      ['', 'receipt'],
    ]) {
      await page.goto(`${shop.url}/#/${place}`);
      await seen(page).toContain(text);
    }

    await shop.dev.stop();
    await seen(page, '[role=alert]').toMatch(/The API does not answer.*What follows is from/);
    await seen(page, '.health').toBe('No answer');
    await seen(page, 'table').toContain('receipt');
  });

  it('shows owners, plots, the graph, the sources of settings and, without workers, what to run', async () => {
    const shop = await startShop({ SAGALINE_SAGA_RETENTION: '9d' });
    const page = await openPage(`${shop.url}/#/saga?type=order`);
    const owners = async () => (await shop.get('consumers/saga/order')).partitions.map(({ owner }) => owner);
    await expect.poll(owners).not.toContain(null);
    await seen(page, 'td[data-title=Owner]').toBe((await owners()).join('\n'));
    await shop.place('o-1');
    await expect.poll(() => page.locator('.plot.throughput title').textContent()).toMatch(/: (?!0$)[\d.]+$/);

    await follow(page, 'Graph');
    await expect
      .poll(() => page.locator('.graph .edge').allTextContents())
      .toEqual(
        expect.arrayContaining(['OrderPlacedstarts', 'PaymentDisputedafter end by payment', 'TakePaymentsends']),
      );
    await page.goto(`${shop.url}/#/settings?key=saga.retention`);
    await seen(page, 'tbody').toMatch(/saga\.retention\s+9d\s+.*SAGALINE_SAGA_RETENTION/);

    await shop.dev.stop();
    const alone = startCli(['dashboard', '--app', SHOP, '--database', shop.database, '--port', '0']);
    await seen(await openPage(await alone.url()), '.findings').toMatch(/has no worker\.\s+Start one with sagaline run/);
  });

  it('works behind a token, directly and through `dashboard --url`', async () => {
    const env = { SAGALINE_API_TOKEN: 'a-test-token' };
    const shop = await startShop(env);
    const proxy = await startCli(['dashboard', '--url', shop.url, '--port', '0'], { env }).url();
    for (const path of ['/', '/dashboard.js']) expect((await fetch(shop.url + path)).status).toBe(401);

    const direct = await openPage(`${shop.url.replace('//', `//me:${env.SAGALINE_API_TOKEN}@`)}/#/saga?type=order`);
    await press(direct, 'Pause…');
    await press(direct, 'Pause');
    const proxied = await openPage(proxy, { httpCredentials: { username: '', password: env.SAGALINE_API_TOKEN } });
    await press(proxied, 'Resume…');
    await press(proxied, 'Resume');
    await seen(direct, 'td[data-title=Action]').toBe('resume\npause');

    await shop.dev.stop();
    await seen(proxied, '[role=alert]').toContain(`The API at ${shop.url} did not answer`);
  });
});
