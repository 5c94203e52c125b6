// Work may stand still under a fault, but health must then say so.
import { setTimeout as sleep } from 'node:timers/promises';
import { SCHEDULE_GAP } from '../../lib/control/operations/stall.js';
import { SAGA_TYPES, type SagaType } from './record.js';
import { PATIENCE, type Stage } from './stage.js';

const INTERVAL = 500;
/** Asking why costs the database much, so a gap between saves that is shorter than this is not looked into. */
const SHORT_GAP = 3000;
/** Beyond `stall-timeout`, for leases to run out and for a busy machine. */
const GRACE = 15_000;

export const STOOD_STILL = 'had work and saved nothing';

/** How long work may stand still while health is UP. On demand, health first gives a function time to be started. */
export const allowedStall = ({ options, wakeQueue }: Stage): number =>
  (options.timing.stallTimeout ?? PATIENCE / 2) + GRACE + (wakeQueue ? SCHEDULE_GAP : 0);

async function hasAccountedFor(stage: Stage, type: SagaType): Promise<boolean> {
  const { causes, warnings } = await stage.call('health', {});
  return [...causes, ...warnings.filter(({ kind }) => kind === 'pause')].some(
    ({ sagaType }) => sagaType === type || sagaType === null,
  );
}

/** What the type waits for, and whether a command of any type is in the crash search. */
async function describeWait(stage: Stage, type: SagaType): Promise<string> {
  const { lag, undelivered, partitions } = await stage.call('consumer', { type });
  const lists = [
    await stage.call('undelivered', { type, limit: 3 }),
    await stage.call('commands', { sagaType: type, limit: 3 }),
    await stage.call('deadlines', { sagaType: type, limit: 3 }),
  ];
  const { commands } = await stage.persist(() => stage.engine.storage.readProgress(type, 0, []));
  return JSON.stringify({
    isIsolating: commands.isIsolating,
    lag,
    undelivered,
    partitions: partitions.slice(0, 3),
    first: lists.map(({ items }) => items),
  });
}

async function watch(stage: Stage, type: SagaType, isOn: () => boolean): Promise<void> {
  let lastSave: number;
  let savedAt = 0;
  let lastRead: number;
  let lastBooking: number;

  /**
   * Two kinds of work save nothing. Other types' events are only passed over. Commands wait their turn in slots and groups
   * that all types share, so they move while any is booked.
   */
  async function isMovingWithoutSaves(): Promise<boolean> {
    const [readBefore, bookedBefore] = [lastRead, lastBooking];
    const { partitions, undelivered, lag } = await stage.call('consumer', { type });
    lastBooking = await stage.witness.lastBooking();
    lastRead = Math.min(...partitions.map(({ checkpoints }) => checkpoints.capture));
    const isReading = lastRead > readBefore;
    if (!(isReading || lag === 0) || undelivered > 0) return false;
    const commands = await stage.call('commands', { sagaType: type, limit: 1 });
    const deadlines = await stage.call('deadlines', { sagaType: type, limit: 1 });
    const due = deadlines.items.filter(({ dueAt }) => Date.parse(dueAt) <= Date.now());
    if (commands.items.length === 0) return isReading && due.length === 0;
    return lastBooking > bookedBefore && due.every(({ waitsFor }) => waitsFor === 'commands');
  }

  async function isSilentlyStill(): Promise<boolean> {
    const before = lastSave;
    lastSave = await stage.witness.lastSave(type);
    if (lastSave !== before) savedAt = Date.now();
    if (Date.now() - savedAt < SHORT_GAP) return lastSave === before;
    if (!(await stage.engine.storage.readWork([type])).pending) return false;
    return !(await isMovingWithoutSaves()) && !(await hasAccountedFor(stage, type));
  }

  for (let since = Date.now(); isOn(); await sleep(INTERVAL)) {
    // Health is DOWN while the database is.
    if (!(await isSilentlyStill().catch(() => false))) since = Date.now();
    const stood = Date.now() - since;
    if (stood <= allowedStall(stage)) continue;
    stage.violate(
      'progress',
      `${type} ${STOOD_STILL} for ${stood} ms, while health was UP: ${await describeWait(stage, type)}`,
    );
    since = Date.now();
  }
}

export async function watchForStalls(stage: Stage, isOn: () => boolean): Promise<void> {
  await Promise.all(SAGA_TYPES.map((type) => watch(stage, type, isOn)));
}
