import { describeError } from '../../definition/errors.js';
import { groupOf } from '../../definition/groups.js';
import { type Line, lineName } from '../../storage/port/progress.js';
import type { Engine } from '../engine/engine.js';
import { groupTerms } from '../engine/group-terms.js';

// What a worker puts on record for health. None of it throws: work goes on whether or not it is recorded.

/** Progress is recorded this many times in a stall timeout, at most. */
export const RECORDS_IN_A_TIMEOUT = 10;
/** A loop's longest wait after an error is shorter, so errors closer than this are one run. */
export const ERROR_GAP = 5000;

/** For each engine and line, when it was last recorded. */
const recordedAt = new WeakMap<Engine, Map<string, number>>();

function shortestStallTimeout({ rules }: Engine): number {
  return Math.min(...[...rules.values()].map(({ settings }) => settings.stallTimeout));
}

async function record(engine: Engine, line: Line): Promise<void> {
  const times = recordedAt.get(engine) ?? new Map<string, number>();
  const name = lineName(line);
  const now = performance.now();
  if (now - (times.get(name) ?? -Infinity) < shortestStallTimeout(engine) / RECORDS_IN_A_TIMEOUT) return;
  recordedAt.set(engine, times.set(name, now));
  await engine.storage.recordProgress(line).catch((error: unknown) => {
    engine.log.debug({ line: name, error: describeError(error) }, 'Progress could not be recorded');
  });
}

/** Call it when due deadlines have fired, or have been told what to wait for. */
export function deadlinesMoved(engine: Engine, sagaType: string): Promise<void> {
  return record(engine, { work: 'deadlines', sagaType });
}

/** Call it when a command is done, has failed or has been postponed. */
export function commandMoved(engine: Engine, type: string): Promise<void> {
  const group = groupOf(engine.app, type);
  const types = groupTerms(engine).find(({ name }) => name === group)?.types ?? [type];
  return record(engine, { work: 'commands', group, types, sagaTypes: [...engine.rules.keys()] });
}

export async function recordError(engine: Engine, loop: string, error: unknown): Promise<void> {
  // The loop has logged it, and the database may be what failed.
  await engine.storage.recordError(loop, describeError(error), ERROR_GAP).catch(() => {});
}
