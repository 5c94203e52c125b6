import type { Random } from './random.js';
import {
  type Kind,
  type Leg,
  type Op,
  type Planned,
  type QuickOp,
  RESTARTS,
  type SagaType,
  type Story,
} from './record.js';

/** How often each op comes up, among the events that have one. */
const OPS: Partial<Record<Op, number>> = {
  send: 100,
  'send-flaky': 15,
  'send-refused': 15,
  route: 40,
  ask: 80,
  publish: 60,
  schedule: 400,
  'schedule-flaky': 30,
  cancel: 150,
  slow: 10,
  flaky: 60,
  filtered: 60,
  mends: 3,
  poison: 2,
  unreadable: 0.5,
  anonymous: 0.5,
};

/** A trip has these in their place, so that a compensation often finds legs under way. */
const TRIP_OPS: Partial<Record<Op, number>> = { reserve: 10, compensate: 7, forget: 1, send: 1, ask: 1, schedule: 1 };
const LEG_OPS: Record<Leg['op'], number> = { none: 70, flaky: 12, refused: 7, broken: 5, later: 5, 'later-for-all': 1 };

const QUICK: Record<QuickOp, number> = {
  'quick-writes': 130,
  'quick-replies': 630,
  'quick-mixed': 220,
  'quick-pooled': 16,
  'quick-clashes': 2,
  'quick-unstorable': 2,
};

const FOLLOW_UPS: Partial<Record<Kind, number>> = { stored: 8, captured: 8, added: 2, opened: 0.2 };

export type Step = [Kind, Op?, number?, Leg[]?];

export function toStory(sagaType: SagaType, sagaId: string, steps: Step[]): Story {
  const events = steps.map(([kind, op = 'none', delay = 0, legs], index): Planned => {
    return { id: `${sagaId}.${index}`, kind, op, delay, legs };
  });
  return { sagaType, sagaId, events };
}

export interface Mix {
  /** The share of instances that send commands, set deadlines and fail. */
  readonly lively: number;
  /** The share of those that never end, so that their last deadline must fire however far behind the workers are. */
  readonly abandoned: number;
  /** The share of the lively ones that send legs. */
  readonly trips: number;
  /** The share of events, among those with nothing else to do, that send two quick commands. */
  readonly quick: number;
}

function inventLeg(random: Random): Leg {
  const type = random.weighted({ Flight: 3, Hotel: 2, Car: 5, Receipt: 1 });
  const lane = random.pick([{}, { lane: 'a' }, { lane: 'a' }, { lane: 'b' }]);
  return { type, ...lane, op: random.weighted(LEG_OPS), delay: random.chance(0.5) ? 0 : random.between(1, 150) };
}

function inventTripStep(random: Random, kind: Kind): Step {
  const op = random.weighted(TRIP_OPS);
  const legs = op === 'reserve' ? Array.from({ length: random.between(2, 4) }, () => inventLeg(random)) : undefined;
  // The producer rests after an event with a delay, so those legs are mostly done when the next comes.
  return [kind, op, random.chance(0.3) ? random.between(0, 500) : 0, legs];
}

export function inventStory(random: Random, name: string, { lively, abandoned, trips, quick }: Mix): Story {
  const sagaType = random.weighted({ parcel: 6, order: 3, tally: 1 });
  const isLively = random.chance(lively);
  const isTrip = isLively && trips > 0 && random.chance(trips);
  const closed: Step = ['closed', isTrip && random.chance(0.5) ? 'compensate' : 'none'];
  const step = (kind: Kind): Step => {
    if (isTrip && random.chance(0.6)) return inventTripStep(random, kind);
    const op = isLively && !isTrip && random.chance(0.6) ? random.weighted(OPS) : 'none';
    if (op === 'none' && !isTrip && quick > 0 && random.chance(quick)) return [kind, random.weighted(QUICK)];
    const longest = op === 'slow' ? (random.chance(0.05) ? 1500 : 20) : 500;
    return [kind, op, op === 'none' ? 0 : random.between(0, longest)];
  };
  const kinds = sagaType === 'order' && random.chance(lively * 2) ? { ...FOLLOW_UPS, keyed: 8 } : FOLLOW_UPS;
  const followUps = (count: number) => Array.from({ length: count }, () => step(random.weighted(kinds)));

  const early = random.chance(lively / 2) ? followUps(random.between(1, 3)) : [];
  if (early.length > 0 && random.chance(0.1))
    return toStory(
      sagaType,
      name,
      early.filter(([kind]) => kind !== 'opened'),
    );
  const life = [...early, step('opened'), ...followUps(random.between(2, 10))];
  if (isLively && random.chance(abandoned)) return toStory(sagaType, name, life);
  const late = random.chance(0.1) ? followUps(random.between(1, 3)).filter(([kind]) => kind !== 'opened') : [];
  if (sagaType !== 'parcel' || !isLively || random.chance(0.5))
    return toStory(sagaType, name, [...life, closed, ...late]);
  const again = [step('reopened'), ...followUps(random.between(1, 4))];
  return toStory(sagaType, name + RESTARTS, [...life, closed, ...late, ...again, closed]);
}
