import * as z from 'zod';
import { compareText } from '../../definition/compare-text.js';
import { readStoredError } from '../../definition/thrown-at.js';
import type { Engine } from '../../runtime/engine/engine.js';
import type { Listed } from '../../storage/port/control.js';
import type { Failing, FailureCounts } from '../../storage/port/selections.js';
import type { Output, Parsed } from '../routes.js';
import type { Failure } from '../selection-schemas.js';
import { failingOf, failureId, setMissingCauses, stillOf } from '../selections/failure-id.js';
import { type Context, checkScope } from './context.js';
import { fromCursor, toCursor } from './paging.js';

// Counting stops, so that the answer takes about as long in a huge incident as in a large one.
/** Every failure is counted this far. */
const MIN_CAP = 1000;
/** The larger ones of a saga type's messages, or of its commands, share this. */
const SHARED_CAP = 20_000;
/** Of one saga type's messages, and again of its commands. */
const MAX_FAILURES = 2000;
const SAMPLES = 5;

interface Counted extends FailureCounts {
  readonly id: string;
  readonly failing: Failing;
  readonly capped: boolean;
}

async function countOf({ storage }: Engine, failing: Failing, cap = MIN_CAP): Promise<Listed<Counted>> {
  const { rows, more } = await storage.countFailures(failing, { cap: cap + 1, limit: MAX_FAILURES });
  const counted = rows.map((row) => ({
    ...row,
    id: failureId(failing, row),
    failing,
    count: Math.min(row.count, cap),
    deadLettered: Math.min(row.deadLettered, cap),
    capped: row.count > cap,
  }));
  return { rows: counted, more };
}

async function countFurther(engine: Engine, failing: Failing): Promise<Listed<Counted>> {
  const first = await countOf(engine, failing);
  const large = first.rows.filter(({ capped }) => capped).length;
  const cap = large === 0 ? MIN_CAP : Math.floor(SHARED_CAP / large);
  return cap > MIN_CAP ? countOf(engine, failing, cap) : first;
}

/** A failure that has gone since it was counted is left out. */
async function withSamples(engine: Engine, failing: Failing, all: readonly Counted[]): Promise<Failure[]> {
  const own = all.filter((each) => each.failing === failing);
  if (own.length === 0) return [];
  const keys = own.map(({ cause, type }) => ({ cause, type }));
  const samples = await engine.storage.sampleFailures(failing, keys, SAMPLES);
  const failures: Failure[] = [];
  for (const { id, cause, type, count, deadLettered, capped } of own) {
    const sample = samples.find((each) => each.cause === cause && each.type === type);
    if (!sample) continue;
    await stillOf(engine, failing.kind, sample, [sample]);
    failures.push({
      id,
      ...failing,
      type,
      ...readStoredError(sample.error),
      count,
      deadLettered,
      ...(capped && { capped }),
      sagaIds: [...new Set(sample.sagaIds)].filter((sagaId) => sagaId !== null),
    });
  }
  return failures;
}

function largestFirst(a: Pick<Failure, 'id' | 'count'>, b: Pick<Failure, 'id' | 'count'>): number {
  return b.count - a.count || compareText(a.id, b.id);
}

export async function failures({ engine }: Context, input: Parsed<'failures'>): Promise<Output<'failures'>> {
  checkScope(engine, input);
  const after = fromCursor(z.object({ id: z.string(), count: z.int() }), input.after);
  const sources = failingOf(engine, input.sagaType);
  let isWhole = await setMissingCauses(engine, sources);
  const counted: Counted[] = [];
  for (const failing of sources) {
    const { rows, more } = await countFurther(engine, failing);
    counted.push(...rows);
    isWhole &&= !more;
  }

  const left = counted.filter((each) => !after || largestFirst(after, each) < 0).sort(largestFirst);
  const page = left.slice(0, input.limit);
  const found = new Map<string, Failure>();
  for (const failing of sources)
    for (const failure of await withSamples(engine, failing, page)) found.set(failure.id, failure);
  const last = left.length > page.length ? page.at(-1) : undefined;
  return {
    items: page.flatMap(({ id }) => found.get(id) ?? []),
    next: last ? toCursor({ id: last.id, count: last.count }) : null,
    ...(!isWhole && { truncated: true }),
  };
}
