import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { scenario } from 'sagaline/testing';
import { expect, it } from 'vitest';
import { loadApp } from '../../lib/cli/load-app.js';

const source = readFileSync('template/sagaline.app.ts', 'utf8');
mkdirSync('.cache/mistakes', { recursive: true });

/** What a newcomer is told, with no compiler to help: the startup's error, or the first failing message's. */
async function complaintAbout(file) {
  try {
    const app = await loadApp(file);
    const s = scenario(app);
    for (const type of app.topics.capture) await s.deliver(type({ orderId: 'o-1' }));
    return s.undelivered()[0]?.error;
  } catch (error) {
    return error.message;
  }
}

it.each([
  ['no default export', 'export default defineApp', 'defineApp', 'export default defineApp'],
  ['an event on no topic', '[OrderPlaced, OrderPaid]', '[OrderPlaced]', 'List it under topics'],
  ['a command without a handler', /commands: .*/, '', 'Add handle(Ship'],
  ['an undeclared command', 'sends: [Ship],', '', 'Add it to "sends"'],
  ['a command that is not called', 'send(Ship(order))', 'send(Ship)', 'Ship('],
  ['no start', '.start(', '.on(', 'Add .start('],
  ['a start that is not chained', '})\n  .start(', '});\ncheckout.start(', 'Chain it'],
  ['a deadline handler that is not chained', '})\n  .onDeadline(', '});\ncheckout.onDeadline(', 'Chain it'],
  ['a bad table name', 'sends:', "table: 'my-table', sends:", 'not a valid name'],
  ['a missing return', "return { step: 'paid' };", '', 'return the next state'],
  ['an undeclared state field', "{ step: 'paid' }", "{ step: 'paid', by: 'card' }", 'Declare it'],
  ['a wrong id field', "sagaId: 'orderId'", "sagaId: 'id'", 'The saga id "id" of OrderPlaced'],
  ['a duration without a unit', "'15m'", '900', 'with its unit'],
  ['a misspelt deadline', "schedule('expiry'", "schedule('expire'", 'Did you mean "expiry"'],
  ['a bare date', 'z.object({ step', 'z.object({ at: z.date(), step', 'isoDate'],
  ['a misspelt option of the saga', 'sends:', 'upgrade: [], sends:', 'Did you mean "upgrades"'],
  ['a misspelt option of the app', 'sagas:', 'saga:', 'Did you mean "sagas"'],
])('names the fix for %s', async (name, right, wrong, fix) => {
  const file = `.cache/mistakes/${name.replaceAll(' ', '-')}.ts`;
  writeFileSync(file, source.replace(right, wrong));

  expect(await complaintAbout(file)).toContain(fix);
});
