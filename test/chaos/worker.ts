// A worker process. It stops cleanly on SIGTERM, and tells the runner of its faults, errors and memory.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../../lib/runtime/engine/engine.js';
import { createLog } from '../../lib/runtime/engine/log.js';
import type { SendRouted } from '../../lib/runtime/engine/routed-commands.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { runWorker } from '../../lib/runtime/worker/worker.js';
import { openDriver } from '../../lib/storage/drivers/open-driver.js';
import { type Build, chaosApp } from './app.js';
import { DIALECTS, type DialectName } from './dialect.js';
import { CALL_FAULTS, faultyDriver, type Plan, through } from './faulty-driver.js';
import { Random } from './random.js';
import { PLANNED_ERROR } from './record.js';
import { type HandlerKind, traps } from './traps.js';

export interface WorkerOptions {
  readonly dialect: DialectName;
  readonly url: string;
  readonly build: Build;
  readonly seed: number;
  readonly clockOffset: number;
  /** It registers a tracing SDK, so each handler runs in a span. */
  readonly isTraced: boolean;
  /** About how many of its calls to the database meet a fault each second. */
  readonly callFaults: number;
  readonly onlyCalls?: string;
}

export type Report =
  { fault: string } | { error: string } | { rss: number; heap: number } | { isReady: true } | { froze: HandlerKind };
/** A freeze of 0 ms calls one off. */
export type Order = { callFaults: number } | { measure: true } | { freezeIn: HandlerKind; ms: number };

const options: WorkerOptions = JSON.parse(process.argv[2]);
const { url, build, clockOffset, onlyCalls } = options;
let { callFaults } = options;
const tell = (report: Report) => process.send(report, () => {});

const realNow = Date.now;
Date.now = () => realNow() + clockOffset;
globalThis.Date = new Proxy(Date, {
  construct: (RealDate, args) => Reflect.construct(RealDate, args.length > 0 ? args : [Date.now()]),
});

function setTrap(kind: HandlerKind, ms: number): void {
  if (ms === 0) return void traps.delete(kind);
  traps.set(kind, () => {
    traps.delete(kind);
    tell({ froze: kind });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  });
}

const stopping = new AbortController();
process.on('SIGTERM', () => stopping.abort());
process.on('disconnect', () => process.exit());
process.on('message', (order: Order) => {
  if ('callFaults' in order) {
    callFaults = order.callFaults;
  } else if ('freezeIn' in order) {
    setTrap(order.freezeIn, order.ms);
  } else {
    globalThis.gc();
    const { rss, heapUsed } = process.memoryUsage();
    tell({ rss, heap: heapUsed });
  }
});

const random = new Random(options.seed);
if (options.isTraced) new (await import('@opentelemetry/sdk-trace-node')).NodeTracerProvider().register();
let calmUntil = 0;
// By time, since with a chance for each call a page of many calls would never get through.
const plan: Plan = (call) => {
  if (callFaults === 0 || performance.now() < calmUntil) return undefined;
  if (!(onlyCalls ? call.includes(onlyCalls) : random.chance(0.1))) return undefined;
  calmUntil = performance.now() + random.between(0, 2000 / callFaults);
  const kind = random.pick(CALL_FAULTS);
  tell({ fault: kind });
  return { kind, delay: random.between(1, random.chance(0.2) ? build.timing.leaseTimeout * 1.5 : 400) };
};

const log = createLog({
  write(line) {
    const { level, msg, error, at } = JSON.parse(line);
    if (level === 'error' && !PLANNED_ERROR.test(msg)) tell({ error: `${msg}: ${error} ${at?.[0] ?? ''}` });
  },
});

async function start(): Promise<Engine> {
  const app = chaosApp(build);
  for (; ; await sleep(200)) {
    try {
      return await openEngine(app, { database: url, intent: 'work', log: Object.assign(log, { level: 'error' }) });
    } catch (error) {
      if (error.code !== 'database-unavailable') throw error;
    }
  }
}

try {
  const engine = await start();
  await engine.storage.close();
  const driver = faultyDriver(await openDriver(url), plan);
  tell({ isReady: true });
  // The ledger stands in for the queue: a send is in no transaction, and meets the same faults as any call.
  const sendRouted: SendRouted = async ({ sagaId, id }) =>
    void (await driver.query(build.book, [sagaId, id, 0, build.by]));
  await runWorker({ ...through(engine, DIALECTS[options.dialect], driver), sendRouted }, stopping.signal);
  await driver.settled();
} catch (error) {
  if (!['superseded', 'database-unavailable'].includes(error.code)) throw error;
}
process.exit();
