import { expect, it, vi } from 'vitest';
import { connect, defineApp, recurring } from '../../lib/index.js';
import { runCli } from '../support/cli.js';
import { createAppDatabase } from '../support/database.js';
import { missYears } from '../support/recurring.js';
import { describeBrowser, follow, openPage, PHONE, press, seen, textOf } from './browser.js';
import { noted, paid, placed, serveApp, startShop } from './servers.js';

describeBrowser("the dashboard's views", () => {
  it('keeps markup in ids, state and errors as text, within a narrow window, at links that can be shared', async () => {
    const markup = '<img src=x class=planted>';
    const id = `../a/b %2F?x=1&y+z#"'😀${markup}${'w'.repeat(200)}`;
    const shop = await startShop();
    await shop.place(id, `</pre>${markup}`);
    await shop.publish(paid(id, `\`${markup}\``));
    const page = await openPage(shop.url, PHONE);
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

    const boxes = (selector) =>
      page.locator(selector).evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
    expect(new Set((await boxes('.bar nav a')).map(({ top }) => top)).size).toBe(1);
    expect((await boxes('.bar nav a')).at(-1).right).toBeLessThanOrEqual(360);
    await press(page, 'Filters');
    expect(new Set((await boxes('main :is(input, select, button)')).map(({ height }) => height))).toEqual(
      new Set([44]),
    );
    await page.getByLabel('Status').selectOption('pending');
    await press(page, 'Filter');
    await check('Filters (1)', id);
    expect((await boxes('tbody tr'))[0].top).toBeLessThan(300);
  });

  it('pages instances, searches them by field and by key, and a shared link brings the search back', async () => {
    const shop = await startShop();
    await shop.publish(
      ...Array.from({ length: 101 }, (_, n) =>
        placed(`o-${1000 + n}`, `buyer-${n}@example.com`, [{ sku: `s-${n % 50}` }]),
      ),
    );
    for (const id of ['o-1042', 'o-1100'])
      await expect.poll(async () => (await shop.order(id)).state?.step).toBe('paying');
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

    await page.getByLabel('State field').fill('items[0].sku ');
    await page.getByLabel('Field value').fill('"s-7" ');
    await press(page, 'Search');
    await seen(page, 'tbody a').toBe('o-1007\no-1057');
    await page.getByLabel('And field').fill('sku');
    await press(page, 'Search');
    await seen(page, '.empty').toMatch(
      /No instance matches.*has "s-0" in items\[0\]\.sku.*has no field sku\. It has .*items\[0\]\.sku/s,
    );

    await page.getByLabel('Key: payment').fill('pay-o-1042 ');
    await press(page, 'Find');
    await seen(page, 'tbody a').toBe('o-1042');
    await follow(page, 'o-1042');
    await seen(page, '.keys').toBe('payment pay-o-1042');
    await seen(page, '.timeline').toMatch(/Associates\s+payment pay-o-1042/);
  });

  it('says when there is nothing to show, and when a link is wrong', async () => {
    const shop = await startShop();
    const page = await openPage(shop.url);
    for (const [place, text] of [
      ['commands', 'No command is outstanding.'],
      ['deadlines', 'No deadline is scheduled.'],
      ['instances?type=order', 'No instance has started yet.'],
      ['instances?type=order&status=ended', 'No instance matches.'],
      ['instances?type=order&idleFor=soon', '"soon"'],
      ['instances?type=order&value=1', 'Say which state field'],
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
  });

  it('shows owners, plots, the graph, the sources of settings and, without workers, what to run', async () => {
    vi.stubEnv('SAGALINE_SAGA_RETENTION', '9d');
    const shop = await startShop();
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
    await seen(page, 'h2').toBe('In force in the process that serves the API');

    shop.stopWorker();
    await follow(page, 'Overview');
    await seen(page, '.findings').toMatch(/has no worker\.\s+Start one with sagaline run/);
  });

  it('marks where a long timeline is cut, shows the change of every step, and a long value whole when asked', async () => {
    const shop = await startShop();
    await shop.place('o-1');
    // From 1 KiB, history keeps only what changed.
    const long = `${'long '.repeat(300)}end`;
    await shop.publish(
      ...Array.from({ length: 130 }, (_, n) => ({
        ...noted('o-1', n < 127 ? `n-${n}` : `${n} ${long}`),
        id: `n-${n}`,
      })),
    );
    await expect.poll(async () => (await shop.order('o-1')).state.note).toBe(`129 ${long}`);
    const page = await openPage(`${shop.url}/#/instance?type=order&id=o-1`);

    await seen(page, '.card:has(.timeline)').toMatch(
      /^Timeline\s+The latest steps, oldest first\s+There are steps before these/,
    );
    await seen(page, '.timeline > li:first-child').toContain('note "n-29" → "n-30"');
    await seen(page, '.names').toMatch(/PaymentTaken\s+NoteAdded/);
    const last = page.locator('.timeline > li:last-child');
    expect(await last.innerText()).not.toContain(long);
    await press(last.locator('ins'), 'more');
    await seen(page, '.timeline > li:last-child').toMatch(new RegExp(`"128 long.*… more → "129 ${long}"`));

    await follow(page, 'Earlier steps');
    await seen(page, '.timeline > li:first-child').toContain('OrderPlaced');
    await seen(page, '.cut').toBe('There are steps after these. Latest steps');
  });

  it('tells a failed command and a late event from ordinary steps', async () => {
    const shop = await startShop();
    await shop.place('o-1');
    await shop.publish(placed('o-2', 'buyer', []), paid('o-1'), {
      id: 'late',
      type: 'PaymentDisputed',
      data: { paymentId: 'pay-o-1' },
    });
    const page = await openPage(`${shop.url}/#/instance?type=order&id=o-2`);
    await seen(page, '.timeline > .bad').toMatch(
      /ReserveStock\s+failed.*There is nothing to reserve.*"customer": "buyer".*"reserving" → "sold out"/s,
    );

    const late =
      /applied after the end.*The instance had ended, so its afterEnd handler ran.*step "done" → "disputed"/s;
    await page.goto(`${shop.url}/#/instance?type=order&id=o-1`);
    await seen(page, '.timeline > .warn').toMatch(late);
    await seen(page, '.names:not(.keys)').toBe('PaymentDisputed by payment');
    await follow(page, 'late');
    await seen(page, 'table').toMatch(late);
    expect(await page.locator('table .good').count()).toBe(0);
  });

  it('marks the steps that retention has trimmed', async () => {
    const shop = await startShop({ 'saga.history.retention': '1s' });
    await shop.place('o-1');
    const page = await openPage(`${shop.url}/#/instance?type=order&id=o-1`);

    await seen(page, '.timeline > li:first-child').toMatch(/OrderPlaced.*Retention has removed the state and effects/s);
    expect(await textOf(page, '.timeline')).not.toMatch(/null|undefined/);
  });

  it('shows a stall until it clears', async () => {
    const shop = await startShop({ 'saga.consumer': { 'stall-timeout': '1s', 'lease-timeout': '2s' } });
    await shop.place('o-1');
    const holder = await shop.database.client();
    await holder.query('begin; select from saga_instances for update');
    await shop.publish(paid('o-1'));
    const page = await openPage(shop.url);
    await seen(page).toContain('Saga "order" is stalled: unread events have stood still');
    await seen(page, 'tbody').toMatch(/stalled/i);

    await holder.query('rollback');
    await seen(page).not.toMatch(/stalled/i);
  });

  it('shows a failing recurrence as text, as "sagaline recurring" does', async () => {
    const invoices = recurring('invoices', { cron: '0 0 1 1 *' }, () => {
      throw new Error('<b>no rates</b>');
    });
    const database = await createAppDatabase();
    const app = defineApp({ name: 'clock', topics: {}, recurring: [invoices] });
    await (await connect(app, { database: database.url })).close();
    await missYears(database, 1);
    const { url } = await serveApp(app, { database });

    const page = await openPage(url);

    await seen(page).toContain('The recurrence "invoices" fails');
    await seen(page, 'tbody').toMatch(/invoices\s+0 0 1 1 \*\s+UTC\s+never\s+(overdue by|due now).*<b>no rates/s);
    const { stdout } = await runCli(['recurring', '--url', url]);
    expect(stdout).toMatch(
      /NAME +CRON +ZONE +LAST +NEXT +ERROR\ninvoices +0 0 1 1 \* +UTC +never +\d{4}-01-01\S+ +<b>no rates/,
    );
  });
});
