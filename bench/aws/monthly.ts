// What a stack costs in each mode, from calls counted against the local stand-ins.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bank, deployBank } from './bank.js';
import { reportBundle } from './bundle.js';
import {
  EVENTS_A_TRANSFER,
  MONTH,
  type OnDemand,
  onDemandBill,
  othersBill,
  type Polling,
  pollingBill,
} from './cost.js';
import { until } from './deploy.js';
import { type Measured, measure } from './usage.js';

const STEADY_EVENTS = 10_000_000;
const EVENTS_A_MONTH = [0, 1000, 100_000, STEADY_EVENTS];
/** One cycle of everything that happens each minute. */
const STRETCH = 60_000;
/** The rehearsal's schedule fires early, late and twice, but five times in this. */
const SCHEDULE_CYCLE = 300_000;

/** Evenly spaced transfers. Those before the stretch bring it to a steady state. */
async function measureSteady(bank: Bank): Promise<Measured> {
  const gap = (MONTH * 1000 * EVENTS_A_TRANSFER) / STEADY_EVENTS;
  async function requestFor(ms: number): Promise<number> {
    const [start, count] = [performance.now(), Math.round(ms / gap)];
    for (let n = 1; n <= count; n++)
      await bank.request().then(() => sleep(Math.max(0, start + n * gap - performance.now())));
    return count;
  }
  await requestFor(STRETCH / 6);
  const steady = await measure(bank.rehearsal, () => requestFor(STRETCH));
  await bank.untilEnded();
  return steady;
}

async function measurePolling(bank: Bank): Promise<Polling> {
  const { rehearsal } = bank;
  await sleep(STRETCH / 6);
  const idle = await measure(rehearsal, () => sleep(SCHEDULE_CYCLE, 0));
  await bank.request().then(bank.untilEnded);
  const lone = await measure(rehearsal, () =>
    bank
      .request()
      .then(bank.untilEnded)
      .then(() => 1),
  );
  const steady = await measureSteady(bank);
  return { idle, lone, steady, steadyEvents: STEADY_EVENTS, standing: bank.standing() };
}

async function measureOnDemand(bank: Bank): Promise<OnDemand> {
  const { rehearsal } = bank;
  const isAsleep = (): Promise<boolean> => rehearsal.isAsleep(({ delaySeconds }) => delaySeconds === 900);
  const fromSleep = (start: () => Promise<void>, sent: number): Promise<Measured> =>
    measure(rehearsal, () =>
      start()
        .then(() => until(isAsleep))
        .then(() => sent),
    );
  const hurryToSleep = (): Promise<void> =>
    until(async () => (await isAsleep()) || rehearsal.skipDelays().then(() => sleep(1000, false)));

  await rehearsal.skipDelays().then(hurryToSleep);
  const sweep = await fromSleep(() => rehearsal.sweep(), 1);
  const lone = await fromSleep(() => bank.request(), 1);
  const steady = await measureSteady(bank);
  // No such account answers, so this transfer waits for its deadline.
  await bank.request({ to: 'elsewhere', timeoutSeconds: 86_400 }).then(hurryToSleep);
  const hop = await fromSleep(() => rehearsal.skipDelays(), 0);
  return { sweep, lone, steady, hop, steadyEvents: STEADY_EVENTS, standing: bank.standing() };
}

function print(title: string, rows: object): void {
  console.log(`\n${title}`);
  console.table(
    JSON.parse(JSON.stringify(rows, (_, value) => (typeof value === 'number' ? Number(value.toFixed(2)) : value))),
  );
}

const home = mkdtempSync(join(tmpdir(), 'sagaline-bench-aws-'));
const banks = [
  await deployBank(join(home, 'polling'), 'polling'),
  await deployBank(join(home, 'on-demand'), 'on-demand'),
] as const;
try {
  reportBundle(banks[0].rehearsal, home);
  for (const { rehearsal } of banks) await rehearsal.migrate().then(() => rehearsal.startTriggers());
  const [polling, onDemand] = await Promise.all([measurePolling(banks[0]), measureOnDemand(banks[1])]);

  for (const [mode, { standing, steadyEvents, ...measured }] of Object.entries({
    Polling: polling,
    'On demand': onDemand,
  }))
    print(`${mode}, with ${JSON.stringify(standing)}`, measured);
  const byEvents = (bill: (events: number) => object): object =>
    Object.fromEntries(EVENTS_A_MONTH.map((events) => [events, bill(events)]));
  print(
    'Polling: dollars a month, by events a month',
    byEvents((events) => pollingBill(polling, events)),
  );
  print(
    'On demand',
    byEvents((events) => onDemandBill(onDemand, events)),
  );
  print('Others', byEvents(othersBill));
} finally {
  await Promise.all(banks.map((bank) => bank.close()));
  rmSync(home, { recursive: true });
}
