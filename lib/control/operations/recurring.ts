import * as z from 'zod';
import { compareText } from '../../definition/compare-text.js';
import { readStoredError } from '../../definition/thrown-at.js';
import { isAbandoned, type RecurrenceRecord } from '../../delivery/recurrence-record.js';
import type { Engine } from '../../runtime/engine/engine.js';
import type { Output, Parsed } from '../routes.js';
import type { Health } from '../schemas.js';
import type { Context } from './context.js';
import { fromCursor, toPage } from './paging.js';
import { commandLine, iso } from './words.js';

/** An occurrence that is this late, and fails or has no worker, takes health down. The alarm on AWS waits as long. */
const LATE_SECONDS = 300;

export interface RecurrenceStatus {
  readonly name: string;
  readonly cron: string;
  readonly timeZone: string;
  /** Undefined until a startup has stored it. */
  readonly record: RecurrenceRecord | undefined;
  readonly nextAt: number;
  readonly overdueSeconds: number;
  readonly hasWorker: boolean;
}

/** The app's recurrences by name, each with the schedule that is in force. */
export async function readRecurring({ app, storage }: Engine): Promise<RecurrenceStatus[]> {
  if (!app.recurring?.length) return [];
  const { now, records } = await storage.readRecurrences();
  return app.recurring
    .toSorted((a, b) => compareText(a.name, b.name))
    .map(({ name, '~spec': spec }) => {
      const record = records.find((each) => each.name === name);
      const { cron, timeZone } = record ?? spec;
      const nextAt = record?.nextAt ?? spec.next(now);
      const hasWorker = record !== undefined && !isAbandoned(record, now);
      return { name, cron, timeZone, record, nextAt, overdueSeconds: Math.max(0, now - nextAt) / 1000, hasWorker };
    });
}

export async function recurring(
  { engine }: Context,
  { after, limit }: Parsed<'recurring'>,
): Promise<Output<'recurring'>> {
  const last = fromCursor(z.string(), after) ?? '';
  const rest = (await readRecurring(engine)).filter(({ name }) => name > last);
  return toPage(
    { rows: rest.slice(0, limit), more: rest.length > limit },
    ({ name }) => name,
    ({ name, cron, timeZone, record, nextAt }) => ({
      name,
      cron,
      timeZone,
      lastAt: iso(record?.lastAt ?? null),
      nextAt: iso(nextAt),
      ...(record && record.error !== null && readStoredError(record.error)),
    }),
  );
}

/** Adds what health has to say of the recurrences. */
export async function examineRecurring(engine: Engine, { causes, warnings }: Omit<Health, 'status'>): Promise<void> {
  for (const { name, record, nextAt, overdueSeconds, hasWorker } of await readRecurring(engine)) {
    const about = (text: string, fix: string): Health['causes' | 'warnings'][number] & { kind: 'recurrence' } => ({
      kind: 'recurrence',
      sagaType: null,
      message: `The recurrence "${name}" ${text}`,
      fix,
    });
    const isLate = overdueSeconds > LATE_SECONDS;
    if (record && record.error !== null) {
      const fix = `Mend the cause. It is tried again until it succeeds: see ${commandLine('recurring')}.`;
      (isLate ? causes : warnings).push(about(`fails for ${iso(nextAt)}: ${readStoredError(record.error).error}`, fix));
    } else if (isLate && !hasWorker) {
      causes.push(
        about(`has been due since ${iso(nextAt)}, and no worker has it.`, `Start one with ${commandLine('run')}.`),
      );
    }
  }
}

const METRICS: [name: string, help: string, read: (status: RecurrenceStatus) => number][] = [
  [
    'overdue_seconds',
    'Age of the oldest occurrence that is due and not published.',
    ({ overdueSeconds }) => overdueSeconds,
  ],
  [
    'failing',
    '1 while the last attempt at an occurrence has failed.',
    ({ record }) => Number(typeof record?.error === 'string'),
  ],
];

/** Prometheus lines. A recurrence's name needs no escaping. */
export async function recurringMetrics(engine: Engine): Promise<string[]> {
  const all = await readRecurring(engine);
  if (all.length === 0) return [];
  return METRICS.flatMap(([name, help, read]) => [
    `# HELP sagaline_recurrence_${name} ${help}`,
    `# TYPE sagaline_recurrence_${name} gauge`,
    ...all.map((status) => `sagaline_recurrence_${name}{recurrence="${status.name}"} ${read(status)}`),
  ]);
}
