import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_RELEASE } from './app.js';
import { followInstance } from './client.js';
import type { Fleet, Worker } from './fleet.js';
import type { Functions } from './functions.js';
import { pauseGroup, takeProviderDown } from './group-plots.js';
import { eraseBeforeRewind, eraseInstances, patchInstances } from './mending.js';
import { redeliver, skip } from './operator.js';
import { claimKeyLate, killByCommand, lockInstances, silenceLargeReply } from './plots.js';
import type { Producers, Twist } from './producer.js';
import type { Random } from './random.js';
import { SAGA_TYPES, type SagaType } from './record.js';
import { actOnSelections } from './selections.js';
import type { Stage } from './stage.js';
import type { HandlerKind } from './traps.js';
import type { Order } from './worker.js';

export interface Scene {
  readonly stage: Stage;
  readonly fleet: Fleet & Pick<Functions, 'running'>;
  readonly producers: Producers;
  readonly random: Random;
}

/** A fault has one target, which meets no other fault until this one is over. */
interface Fault<Target = never> {
  readonly weight: number;
  targets(scene: Scene): readonly Target[];
  /** Another target that it keeps to itself. */
  readonly alsoHolds?: unknown;
  strike(target: Target, scene: Scene): Promise<unknown>;
}

const FEWEST_WORKERS = 2;
/** Far more saves than can be under way at once. Counting from the first would take longer with each pause. */
const RECENT_SAVES = 50_000;

/** Up to twice a lease, so that about half outlast one. */
const aWhile = ({ stage, random }: Scene): number => random.between(50, stage.options.timing.leaseTimeout * 2);

const onWorker = (weight: number, strike: Fault<Worker>['strike']): Fault<Worker> => ({
  weight,
  targets: ({ fleet }) => fleet.ready,
  strike,
});

const onType = (weight: number, strike: Fault<SagaType>['strike']): Fault<SagaType> => ({
  weight,
  targets: () => SAGA_TYPES,
  strike,
});

const onServer = (weight: number, how: 'restart' | 'crash'): Fault<string> => ({
  weight,
  targets: () => ['server'],
  strike: (_, { stage }) => stage.server[how](),
});

const onProducer = (weight: number, twist: (scene: Scene) => Twist): Fault<string> => ({
  weight,
  targets: ({ producers }) => (producers.twists.length === 0 ? ['producer'] : []),
  strike: async (_, scene) => scene.producers.twists.push(twist(scene)),
});

/** Plots that stop work share the target `work`, since each would look like the other's failure to end. */
const plot = (
  weight: number,
  target: 'work' | 'key' | 'group' | 'client',
  play: (scene: Scene) => Promise<void>,
): Fault<string> => ({
  weight,
  targets: () => [target],
  strike: (_, scene) => play(scene),
});

/** A signal seldom lands inside a handler. One worker at a time, so that another is there to take over. */
const inHandler = (weight: number, freezeIn: HandlerKind): Fault<string> => ({
  weight,
  targets: ({ fleet }) => (fleet.ready.length > 1 ? ['handler'] : []),
  async strike(_, { fleet, random, stage }) {
    const { child } = random.pick(fleet.ready);
    const ms = stage.options.timing.leaseTimeout * 1.5;
    child.send({ freezeIn, ms } satisfies Order, () => {});
    await sleep(ms * 1.5);
    child.send({ freezeIn, ms: 0 } satisfies Order, () => {});
  },
});

export const FAULTS = {
  'worker killed': onWorker(10, async ({ child, exited }) => child.kill('SIGKILL') && exited),
  'worker frozen': onWorker(12, async ({ child }, scene) => {
    child.kill('SIGSTOP');
    await sleep(aWhile(scene));
    child.kill('SIGCONT');
  }),
  'worker frozen in a saga handler': inHandler(3, 'saga'),
  'worker frozen in a command handler': inHandler(3, 'command'),
  'worker leaves': onWorker(5, async ({ child }, { fleet, stage }) => {
    fleet.size = Math.max(FEWEST_WORKERS, fleet.size - 1);
    child.kill('SIGTERM');
    await stage.until('a worker to leave', () => child.exitCode !== null || child.signalCode !== null);
  }),
  'worker joins': {
    weight: 5,
    targets: ({ fleet, stage }) => (fleet.size <= stage.options.workers ? ['fleet'] : []),
    strike: async (_, { fleet }) => fleet.size++,
  },
  'connections cut': onWorker(10, async ({ link }) => link.cut()),
  'connections delayed': onWorker(8, async ({ link }, scene) => {
    link.delay = scene.random.between(5, 200);
    await sleep(aWhile(scene));
    link.delay = 0;
  }),
  'connections stalled, then cut': onWorker(8, async ({ link }, scene) => {
    link.delay = aWhile(scene);
    await sleep(scene.random.between(50, link.delay));
    link.delay = 0;
    link.cut();
  }),
  'link silent in a large reply': plot(1.5, 'work', silenceLargeReply),
  'invocation killed': {
    weight: 25,
    targets: ({ fleet }) => fleet.running,
    strike: async (each) => each.killOne(),
  },
  'database restarted': onServer(1.5, 'restart'),
  'database crashed': onServer(1.5, 'crash'),
  'database refuses a row': onProducer(3, ({ random }) => ({ op: random.pick(['unsavable', 'unsendable']) })),
  // Health gives a type its time anew after an operator's action on it.
  'instances locked': { ...plot(0.25, 'work', lockInstances), alsoHolds: 'tally' },
  'producer stays open': onProducer(7, (scene) => ({ openFor: aWhile(scene) })),
  'producer rolls back': onProducer(5, ({ random }) => ({ rollsBack: true, openFor: random.between(0, 300) })),
  'producer repeats itself': onProducer(3, () => ({ repeats: true })),
  'message kills its worker': onProducer(1, () => ({ op: 'deadly' })),
  'command kills its worker': plot(0.5, 'work', killByCommand),
  'message claims a key late': plot(3, 'key', claimKeyLate),
  'provider goes down': plot(3, 'group', takeProviderDown),
  'operator pauses a group': plot(4, 'group', pauseGroup),
  'rolling deploy': {
    weight: 2,
    targets: ({ stage }) => (stage.release < MAX_RELEASE ? ['release'] : []),
    strike: (_, { stage }) => stage.deployNext(),
  },
  'rewind past erased history': {
    weight: 1,
    targets: ({ stage }) => (stage.release < MAX_RELEASE ? ['release'] : []),
    strike: (_, scene) => eraseBeforeRewind(scene),
  },
  'operator follows an instance': plot(3, 'client', followInstance),
  'operator acts on selections': onType(5, actOnSelections),
  'operator patches': onType(4, patchInstances),
  'operator erases': onType(4, eraseInstances),
  'operator pauses': onType(7, async (type, { stage, random }) => {
    const after = (await stage.persist(() => stage.witness.lastSave(type))) - RECENT_SAVES;
    const count = () => stage.persist(() => stage.witness.countSaves(type, after));
    if (await stage.call('pause', { type })) {
      const first = await count();
      await sleep(random.between(100, 1000));
      stage.acknowledged.pauses.push({ sagaType: type, first, last: await count() });
    }
    await stage.until('resume to be accepted', async () => Boolean(await stage.call('resume', { type })));
  }),
  'operator retries': onType(5, (type, { stage }) => stage.call('retry', { type })),
  'operator skips': onType(5, async (type, { stage, random }) => {
    const { items } = await stage.call('undelivered', { type });
    if (items.length > 0) await skip(stage, type, random.pick(items).messageId);
  }),
  'operator redelivers': onType(4, async (type, { stage, random }) => {
    const { items } = await stage.call('undelivered', { type });
    const { messageId } =
      random.pick(items.filter(({ topic }) => topic === 'capture' || topic === 'event-store')) ?? {};
    if (!messageId) return;
    await skip(stage, type, messageId);
    await redeliver(stage, type, messageId);
    // By now it is on its way or applied, so this must not deliver it a second time.
    await sleep(random.between(0, 500));
    await redeliver(stage, type, messageId);
  }),
  'operator terminates': onType(4, async (type, { stage, random }) => {
    const busy = [
      ...(await stage.call('commands', { sagaType: type })).items,
      ...(await stage.call('deadlines', { sagaType: type })).items,
      ...(await stage.call('undelivered', { type })).items,
    ];
    const sagaId = random.pick(busy)?.sagaId;
    if (!sagaId) return;
    const { terminated, compensated } = stage.acknowledged;
    // Always the same way for one instance, since nothing says which of several requests took effect.
    if (!terminated.has(sagaId) && stage.options.trips > 0 && random.chance(0.5)) compensated.add(sagaId);
    terminated.add(sagaId);
    const how = compensated.has(sagaId) && { compensate: true };
    await stage.call('terminate', { type, sagaId, reason: 'chaos', ...how });
  }),
} satisfies Record<string, Fault<never> | Fault<unknown>>;

export type FaultName = keyof typeof FAULTS;

/** These need an app with trips. One without is for the first release too, which has no groups, `patch` or `erase`. */
const WITH_TRIPS: readonly FaultName[] = [
  'provider goes down',
  'operator pauses a group',
  'operator acts on selections',
  'operator follows an instance',
  'operator patches',
  'operator erases',
  'rewind past erased history',
];

/** Each starts processes anew, which is most of what a long round's faults cost. */
const RESTARTING: readonly FaultName[] = [
  'worker killed',
  'worker leaves',
  'worker joins',
  'message kills its worker',
  'command kills its worker',
  'rolling deploy',
  'rewind past erased history',
  'database restarted',
  'database crashed',
];

export interface Pace {
  /** Scales how often the faults come that start processes anew. */
  readonly restarts?: number;
  /** The mean time between faults, while they are due. */
  readonly interval: number;
  isDue(): boolean;
  isOver(): boolean;
}

/** Strikes until told to stop, and waits for every fault to be over. */
export async function strike(
  scene: Scene,
  wanted: readonly FaultName[],
  { interval, isDue, isOver, restarts = 1 }: Pace,
) {
  const { stage, random } = scene;
  const names = wanted.filter((name) => stage.options.trips > 0 || !WITH_TRIPS.includes(name));
  const weights = Object.fromEntries(
    names.map((name) => [name, FAULTS[name].weight * (RESTARTING.includes(name) ? restarts : 1)]),
  );
  const struck = new Map<unknown, Promise<unknown>>();
  function freeTargets(name: FaultName): unknown[] {
    const { targets, alsoHolds } = FAULTS[name] as Fault<unknown>;
    return struck.has(alsoHolds) ? [] : targets(scene).filter((each) => !struck.has(each));
  }
  // Each kind comes once as soon as it can, so that a short round has them all.
  const owed = names.toSorted(() => random.next() - 0.5);
  while (!isOver() || owed.length > 0) {
    await sleep(random.between(0, interval * 2));
    if (names.length === 0 || !(isDue() || isOver())) continue;
    // While those that are owed wait for a target, others go on.
    const place = owed.findIndex((each) => freeTargets(each).length > 0);
    if (place < 0 && isOver()) continue;
    const name = place < 0 ? (random.weighted(weights) as FaultName) : owed.splice(place, 1)[0];
    const fault = FAULTS[name] as Fault<unknown>;
    const target = random.pick(freeTargets(name));
    if (target === undefined) continue;
    const held = [target, fault.alsoHolds ?? target];
    stage.count('faults', name);
    const over = fault
      .strike(target, { ...scene, random: random.fork() })
      .catch((error) => stage.violate('progress', `${name}: ${error.message}`))
      .finally(() => held.map((each) => struck.delete(each)));
    for (const each of held) struck.set(each, over);
  }
  await Promise.all(struck.values());
}
