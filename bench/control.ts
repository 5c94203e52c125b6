// Shows that inspecting costs about the same however much is stored. Run it alone with: npx tsx bench/control.ts
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import * as z from 'zod';
import type { Call } from '../lib/cli/target.js';
import type { Control } from '../lib/control/control.js';
import { localControl } from '../lib/control/local.js';
import { toCursor } from '../lib/control/operations/paging.js';
import { defineApp, event, saga } from '../lib/index.js';
import { type Engine, openEngine } from '../lib/runtime/engine.js';
import { startPostgres } from '../scripts/postgres-server.js';
import { median } from './harness/median.js';

const INSTANCES = 1_000_000;
const SCALE = 100;
const ROUNDS = 41;
export const MAX_RATIO = 3;

export interface ControlFigure {
  readonly operation: string;
  readonly smallMs: number;
  readonly largeMs: number;
  readonly ratio: number;
}

const Placed = event('Placed', z.object({ id: z.string() }));
const order = saga('order', { state: z.object({ n: z.int() }) }).start(Placed, { sagaId: 'id' }, () => ({ n: 0 }));
const app = defineApp({ name: 'bench', topics: { capture: [Placed] }, sagas: [order] });
const type = 'order';

const idOf = (n: number): string => `order-${String(n).padStart(7, '0')}`;

/**
 * Each instance has an event and a step, and half have ended. For every ten there is an undelivered message, a deadline
 * and a command. Half of the undelivered messages are dead letters, and the other half wait in one instance's queue.
 */
function seed(size: number): string {
  const id = `'order-' || lpad(n::text, 7, '0')`;
  const data = `'{"id":"' || ${id} || '"}'`;
  const all = `from generate_series(1, ${size}) n`;
  const tenth = `from generate_series(1, ${size / 10}) n`;
  return `
    insert into saga_instances select 'order', ${id}, json_build_object('n', n), 0, 1, now(), case when n > ${size / 2} then now() end ${all};
    insert into sagaline_capture select n, 'event-' || n, 'Placed', ${data}, '{}', now() ${all};
    insert into sagaline_positions select 'capture', n, n, 'Placed', 30 ${all};
    insert into sagaline_history (saga_type, saga_id, message_id, type, topic, position, recorded_at, state, orphan)
      select 'order', ${id}, 'event-' || n, 'Placed', 'capture', n, now(), '{"n":0}', false ${all};
    insert into sagaline_undelivered (saga_type, saga_id, partition, message_id, type, topic, position, data, metadata, time, status, reason)
      select 'order', case when n % 2 = 1 then ${id} else '${idOf(1)}' end, n % 16, 'event-' || n, 'Placed', 'capture', n, ${data}, '{}', now(),
        (array['waiting', 'dead-lettered'])[n % 2 + 1], (array['behind-earlier', 'handler-error'])[n % 2 + 1] ${tenth};
    insert into saga_deadlines (saga_type, saga_id, name, key, id, partition, data, metadata, scheduled_at, due_at, check_at)
      select 'order', ${id}, 'timeout', '', n, n % 16, 'null', '{}', now(), now() + interval '1 day', now() + interval '1 day' ${tenth};
    insert into sagaline_outbox (id, saga_type, saga_id, type, data, metadata, sent_at, due_at)
      select n, 'order', ${id}, 'Ship', ${data}, '{}', now(), now() ${tenth};
    update sagaline_topics set head = ${size} where topic = 'capture';
    update sagaline_partitions set capture_checkpoint = ${size};
    insert into sagaline_counts values ('order', -1, ${size / 2}, ${size / 2}, ${size / 10}, ${size}, 0);
    analyze;`;
}

/** Each operation, and how many rows or steps it must give. Later pages start in the middle of their lists. */
function operationsOf(
  control: Control,
  size: number,
): Record<string, [read: () => Promise<readonly unknown[]>, rows: number]> {
  const call: Call = (name, input) => control.call(name, input, 'bench');
  const items = async (page: Promise<{ items: unknown[] }>): Promise<unknown[]> => (await page).items;
  const middle = size / 20;
  const after = toCursor(middle);
  return {
    status: [() => items(call('sagas', {})), 1],
    'status TYPE': [async () => (await call('consumer', { type })).partitions, 16],
    show: [async () => (await call('instance', { type, id: idOf(middle + 1) })).history, 1],
    'show, longest queue': [async () => (await call('instance', { type, id: idOf(1) })).undelivered, 100],
    'explain, applied': [
      async () => (await call('explain', { id: `event-${size / 2}` })).sagas.filter(({ step }) => step),
      1,
    ],
    'explain, undelivered': [
      async () => (await call('explain', { id: `event-${middle}` })).sagas.filter(({ undelivered }) => undelivered),
      1,
    ],
    instances: [() => items(call('instances', { type })), 100],
    'instances, later page': [() => items(call('instances', { type, after: toCursor(idOf(size / 2)) })), 100],
    undelivered: [() => items(call('undelivered', { type })), 100],
    'undelivered, later page': [() => items(call('undelivered', { type, after })), 100],
    deadlines: [() => items(call('deadlines', {})), 100],
    'deadlines, later page': [
      () => items(call('deadlines', { after: toCursor([type, idOf(middle), 'timeout', '']) })),
      100,
    ],
    commands: [() => items(call('commands', {})), 100],
    'commands, later page': [() => items(call('commands', { after })), 100],
  };
}

async function execute(url: string, sql: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

/** Times each operation with `instances` and with a hundredth of that, in turns, on two databases of the server at `serverUrl`. */
export async function benchControl(serverUrl: string, instances = INSTANCES): Promise<ControlFigure[]> {
  const sizes = [instances / SCALE, instances];
  const nameOf = (size: number): string => `sagaline_control_${process.pid}_${size}`;
  const engines: Engine[] = [];
  try {
    const sides = [];
    for (const size of sizes) {
      await execute(serverUrl, `create database ${nameOf(size)}`);
      const database = Object.assign(new URL(serverUrl), { pathname: nameOf(size) }).href;
      const engine = await openEngine(app, { database, intent: 'deploy' });
      engines.push(engine);
      await execute(database, seed(size));
      sides.push(operationsOf(localControl(engine), size));
    }

    const figures: ControlFigure[] = [];
    for (const operation of Object.keys(sides[0] ?? {})) {
      const times: number[][] = [[], []];
      for (let round = 0; round < ROUNDS; round++) {
        for (const [side, operations] of sides.entries()) {
          const [read, rows] = operations[operation] as (typeof operations)[string];
          const startedAt = performance.now();
          const { length } = await read();
          times[side]?.push(performance.now() - startedAt);
          if (length !== rows) throw new Error(`${operation} gave ${length} rows, not ${rows}.`);
        }
      }
      const [smallMs, largeMs] = times.map(median) as [number, number];
      figures.push({ operation, smallMs, largeMs, ratio: largeMs / smallMs });
    }
    return figures;
  } finally {
    for (const { storage } of engines) await storage.close();
    for (const size of sizes) await execute(serverUrl, `drop database if exists ${nameOf(size)} with (force)`);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const server = await startPostgres();
  const figures = await benchControl(server.url).finally(() => server.stop('immediate'));
  const round = (value: number): number => Number(value.toFixed(2));
  console.table(
    Object.fromEntries(
      figures.map(({ operation, smallMs, largeMs, ratio }) => [
        operation,
        { '10,000 (ms)': round(smallMs), '1,000,000 (ms)': round(largeMs), ratio: round(ratio) },
      ]),
    ),
  );
  if (figures.some(({ ratio }) => ratio > MAX_RATIO)) process.exitCode = 1;
}
