import { createHash } from 'node:crypto';
import { compareText } from '../definition/compare-text.js';
import type { Envelope } from '../definition/envelope.js';
import type { MemoryEngine } from './memory-engine.js';
import { isTaken, laneOf } from './memory-outbox.js';
import { type Failures, mayFail } from './mishaps.js';
import type { Line, Order } from './order.js';
import { printEvent } from './print-steps.js';

// Generated ids and positions are left out: they differ between orders that are otherwise alike.
const content = ({ type, data }: Envelope): string => `${type} ${data}`;

const print = (line: Line): string => line.map(({ event, replyTo }) => `${replyTo?.type} ${printEvent(event)}`).join();

/** A check sees the order within a type, not across types. */
function groupByType(messages: readonly Envelope[]): string[] {
  return messages.toSorted((a, b) => compareText(a.type, b.type)).map(content);
}

function describeEngine({ now, consumers, topics, outbox, published }: MemoryEngine): unknown {
  const sorted = (rows: readonly unknown[]): string[] => rows.map((row) => JSON.stringify(row)).sort();
  const stores = consumers.map(({ store }) => [
    store.halted,
    sorted([...store.instances]),
    sorted([...store.owners]),
    sorted(store.allDeadlines().map((row) => [row.sagaId, row.key, row.dueAt, row.queued, content(row)])),
    [...store.undelivered.values()].map(({ sagaId, message, wait }) => [sagaId, content(message), wait]),
    store.halted ? [] : topics.after(store.partitions.map(({ checkpoints }) => checkpoints)).map(content),
  ]);
  return [now, stores, groupByType(outbox.sent()), groupByType(published)];
}

/** Each lane's commands in order, with what became of each, what still could, and its replies on their way. */
function describeLanes({ engine: { outbox }, lines }: Pick<Order, 'engine' | 'lines'>, failures: Failures): string[] {
  // Otherwise every command succeeds, and its lane makes no difference.
  if (failures.types.length === 0 && !outbox.all.some(({ undo }) => undo)) return [];
  const lanes = new Map<string, unknown[]>();
  for (const command of outbox.all) {
    const { seq, status, failure, detached } = command;
    const isStored = outbox.hasStoredUndo(command);
    const isOpen = (mayFail(command, failures) || isStored || isTaken(command)) && outbox.isInDoubt(command);
    const replies = lines.filter(([first]) => first?.replyTo?.seq === seq).map(print);
    const row = [content(command), status, failure?.kind, isStored, isTaken(command), isOpen, replies.sort()];
    // A detached command's lane is named by a generated id.
    const lane = laneOf(detached ? { ...command, lane: `\0${content(command)}` } : command);
    lanes.set(lane, [...(lanes.get(lane) ?? []), row]);
  }
  return [...lanes].map((lane) => JSON.stringify(lane)).sort();
}

/** Equal for two orders that no check and no further move can tell apart. */
export function situationOf({ engine, lines, hasDoubled, failures, open, steps }: Order): string {
  const describe = (from: Pick<Order, 'engine' | 'lines'>): unknown => [
    describeEngine(from.engine),
    from.lines.map(print).sort(),
    describeLanes(from, failures),
  ];
  const last = steps.at(-1);
  const joinable = open && last && 'deliver' in last && [describe(open), print(last.deliver)];
  const withIds = steps.flatMap((step) => ('deliver' in step ? step.deliver.filter(({ event }) => event.id) : []));
  const stored = [...new Set(withIds.map((pending) => print([pending])))].sort();
  return createHash('sha256')
    .update(JSON.stringify([describe({ engine, lines }), hasDoubled, joinable, stored]))
    .digest('base64');
}
