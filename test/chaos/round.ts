import { setTimeout as sleep } from 'node:timers/promises';
import { readAgenda } from '../../lib/runtime/on-demand/due-work.js';
import type { Timing } from './app.js';
import { check, PUBLISHED } from './checker.js';
import { FAULTS, type FaultName, type Scene, strike } from './faults.js';
import { Fleet } from './fleet.js';
import { attend } from './operator.js';
import { within } from './plots.js';
import { type Load, Producers } from './producer.js';
import { HURRY } from './provider.js';
import { Random } from './random.js';
import { MINUTE, SAGA_TYPES } from './record.js';
import { PATIENCE, Stage, type StageOptions } from './stage.js';
import { STOOD_STILL, watchForStalls } from './stalls.js';
import type { Violation } from './verdict.js';

export interface RoundOptions extends StageOptions, Load {
  /** The round goes on until it has had at least this many of both. Events count here only if a producer sent them. */
  readonly events: number;
  readonly faults: number;
  /** Unless this many have passed. */
  readonly minutes?: number;
  readonly faultNames: readonly FaultName[];
  readonly faultInterval: number;
  /** See `Pace`. */
  readonly restarts?: number;
  /** About how many of each worker's calls to the database meet a fault each second. */
  readonly callFaults: number;
  /** In place of worker processes. Only faults that need no `Fleet` can strike then. */
  openFleet?(stage: Stage): Pick<Fleet, 'start' | 'stop' | 'setCallFaults'>;
  /** Runs under load, before any fault. */
  prelude?(scene: Scene): Promise<void>;
}

export interface Outcome {
  readonly seed: number;
  /** Of producers and handlers together. */
  readonly events: number;
  /** Those that took effect. */
  readonly commands: number;
  readonly eventsPerCommand: number;
  readonly faults: number;
  readonly seconds: number;
  readonly violations: Violation[];
  readonly counts: Stage['counts'] & { readonly checked: Record<string, number> };
}

const TIMING: Timing = {
  pollingInterval: 100,
  leaseTimeout: 2000,
  startTimeout: 2000,
  retryDelay: 50,
  retention: 2000,
  stallTimeout: 5000,
};

export const DEFAULTS: Omit<RoundOptions, 'seed'> = {
  dialect: 'postgres',
  timing: TIMING,
  ownStores: 0.25,
  hasQueue: true,
  workers: 3,
  rate: 200,
  lively: 0.5,
  abandoned: 0.5,
  trips: 0.15,
  quick: 0.1,
  events: 3000,
  faults: 40,
  faultNames: (Object.keys(FAULTS) as FaultName[]).filter((name) => name !== 'invocation killed'),
  faultInterval: 500,
  callFaults: 0.5,
};

/** How many of its occurrences the recurrence has missed when a round begins. */
const MISSED = 60;
/** Between two lines of progress. */
const PROGRESS_GAP = 15_000;
/** A command is about as much work as this many events. */
const COMMAND_WEIGHT = 3;

export const sum = (counts: Record<string, number> | number[]): number =>
  Object.values(counts).reduce((a, b) => a + b, 0);

async function describeRest(stage: Stage): Promise<string> {
  const lists = [
    await stage.call('sagas', {}),
    ...(await Promise.all(SAGA_TYPES.map((type) => stage.call('undelivered', { type, limit: 5 })))),
    await stage.call('commands', { limit: 5 }),
    await stage.call('deadlines', { limit: 5 }),
  ];
  return JSON.stringify(lists.map(({ items }) => items));
}

/** On demand, no poller is woken only to pass over other types' events, so its checkpoints may rest short of the heads. */
async function hasOwnWork({ engine }: Stage): Promise<boolean> {
  const { unnumbered, sagas } = await readAgenda(engine, SAGA_TYPES);
  const waiting = await Promise.all(SAGA_TYPES.map((type) => engine.storage.listUndelivered(type, { limit: 1 })));
  return (
    unnumbered ||
    waiting.some(({ rows }) => rows.length > 0) ||
    sagas.some(({ hasUnread, commands }) => hasUnread || commands.length > 0)
  );
}

/** Waits for all work to finish, for as long as instances are still being saved or commands booked. */
async function awaitRest(stage: Stage): Promise<void> {
  const { engine, witness } = stage;
  let done = 0;
  for (let movedAt = Date.now(); Date.now() - movedAt < PATIENCE; await sleep(200)) {
    const isIdle = async () => {
      const { pending, blocked } = await engine.storage.readWork([...SAGA_TYPES]);
      const hasWork = pending && (!stage.wakeQueue || (await hasOwnWork(stage)));
      return !hasWork && blocked.length === 0;
    };
    // Twice, since a deadline can fire between the two looks.
    if ((await isIdle()) && !(await witness.hasDeadlines()) && (await isIdle())) return;
    const now =
      sum(await Promise.all(SAGA_TYPES.map((type) => witness.lastSave(type)))) + (await witness.lastBooking());
    if (now !== done) movedAt = Date.now();
    done = now;
  }
  stage.violate('progress', `Work is left, and nothing has moved for ${PATIENCE} ms: ${await describeRest(stage)}`);
}

/** Gives the first occurrence that is now owed. */
async function missOccurrences({ witness }: Stage): Promise<number> {
  const first = (Math.floor(Date.now() / MINUTE) - MISSED) * MINUTE;
  await witness.backdateRecurrence(first);
  return first;
}

/** Gives a time up to which every occurrence should now be published. */
async function catchUp(stage: Stage): Promise<number> {
  const now = Date.now();
  stage.provider.set(HURRY);
  await within(PATIENCE, async () => Date.parse((await stage.call('recurring', {})).items[0].nextAt) > now);
  return now;
}

/** The totals that `status` shows are kept apart from the rows, and could drift from them. */
async function checkTotals(stage: Stage): Promise<void> {
  for (const { type, lag, undelivered } of (await stage.call('sagas', {})).items)
    if (lag !== 0 || undelivered !== 0)
      stage.violate('progress', `${type} shows lag ${lag} and ${undelivered} undelivered`);
}

/** Runs load and faults, stops the faults, lets the work finish, and has the checker judge it all. */
export async function playRound(options: RoundOptions): Promise<Outcome> {
  const startedAt = Date.now();
  const seconds = (): number => Math.round((Date.now() - startedAt) / 1000);
  const tell = (line: string): void => options.onProgress?.(`${seconds()} s: ${line}`);
  const stage = new Stage({ ...options, onProgress: tell });
  const fleet = options.openFleet?.(stage) ?? new Fleet(stage, options.workers);
  const producers = new Producers(stage, options);
  const scene = { stage, fleet, producers, random: stage.random.fork() };
  const beat = options.timing.pollingInterval * 6;
  let stopped: string[] = [];
  let isAttending = true;
  let background: Promise<void>[] = [];

  async function keepAttending(): Promise<void> {
    const random = new Random(options.seed);
    for (; isAttending; await sleep(beat)) await attend(stage, random, stopped);
  }

  async function watchBacklog(): Promise<void> {
    const { witness } = stage;
    for (let [movedAt, toldAt] = [Date.now(), Date.now()]; isAttending; await sleep(beat)) {
      const { items } = await stage.call('sagas', {});
      stopped = items.filter(({ state }) => state !== 'running').map(({ type }) => type);
      const lag = Math.max(...items.map(({ lag }) => lag));
      const pending = await stage.persist(() => witness.countCommands());
      const backlog = lag + pending * COMMAND_WEIGHT;
      if (producers.backlog !== backlog || backlog === 0) movedAt = Date.now();
      else if (Date.now() - movedAt > PATIENCE * 2) throw new Error(`Nothing moves: ${await describeRest(stage)}`);
      producers.backlog = backlog;
      if (Date.now() - toldAt < PROGRESS_GAP) continue;
      toldAt = Date.now();
      const booked = await stage.persist(() => witness.lastBooking());
      tell(
        `${producers.acknowledged} events sent, about ${booked} commands done, ${sum(stage.counts.faults)} faults, ` +
          `lag ${lag}, ${pending} commands pending, ${stage.violations.length} violations`,
      );
    }
  }

  try {
    await stage.open();
    const first = options.trips > 0 && (await missOccurrences(stage));
    await fleet.start();
    await producers.start();
    background = [keepAttending(), watchBacklog(), watchForStalls(stage, () => isAttending)].map((task) =>
      task.catch((error) => stage.violate('progress', `The operator gave up: ${error.stack}`)),
    );
    await options.prelude?.(scene);

    fleet.setCallFaults(options.callFaults);
    const isOver = () =>
      Date.now() - startedAt > (options.minutes ?? Infinity) * 60_000 ||
      // A stall fails the round, but may pass, and the rest of a long round is still worth checking.
      stage.violations.some(({ rule, text }) => rule === 'progress' && !text.includes(STOOD_STILL)) ||
      (producers.acknowledged >= options.events && sum(stage.counts.faults) >= options.faults);
    // In step with the events, so that a slow machine is not left with faults and no work between them.
    const isDue = () => sum(stage.counts.faults) * options.events <= producers.acknowledged * options.faults;
    await strike(scene, options.faultNames, {
      interval: options.faultInterval,
      restarts: options.restarts,
      isDue,
      isOver,
    });
    fleet.setCallFaults(0);
    await producers.stop();
    tell('The faults are over');

    if (first) stage.acknowledged.recurrence = { first, caughtUpTo: await catchUp(stage) };
    await stage.persist(() => awaitRest(stage));
    await checkTotals(stage);
    isAttending = false;
    await fleet.stop();
    tell('The work is done, and the checker begins');
    const observed = await stage.collect();
    const { violations, counts } = check(stage.acknowledged, observed, options.timing);
    const events = producers.acknowledged + (counts[PUBLISHED] ?? 0);
    const commands = new Set(Array.from(observed.ledger, ({ commandId }) => commandId)).size;
    return {
      seed: options.seed,
      events,
      commands,
      eventsPerCommand: Number((events / commands).toFixed(2)),
      faults: sum(stage.counts.faults),
      seconds: seconds(),
      violations: [...stage.violations, ...violations],
      counts: { ...stage.counts, checked: counts },
    };
  } finally {
    isAttending = false;
    await Promise.all([...background, producers.stop(), fleet.stop()]);
    await stage.close();
  }
}
