import type { Random } from './random.js';
import { type Kind, type Op, type Planned, RESTARTS, type SagaType, type Story } from './record.js';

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

const FOLLOW_UPS: Partial<Record<Kind, number>> = { stored: 8, captured: 8, added: 2, opened: 0.2 };

export function toStory(sagaType: SagaType, sagaId: string, steps: [Kind, Op?, number?][]): Story {
  const events = steps.map(([kind, op = 'none', delay = 0], index): Planned => {
    return { id: `${sagaId}.${index}`, kind, op, delay };
  });
  return { sagaType, sagaId, events };
}

export interface Mix {
  /** The share of instances that send commands, set deadlines and fail. */
  readonly lively: number;
  /** The share of those that never end, so that their last deadline must fire however far behind the workers are. */
  readonly abandoned: number;
}

export function inventStory(random: Random, name: string, { lively, abandoned }: Mix): Story {
  const sagaType = random.weighted({ parcel: 6, order: 3, tally: 1 });
  const isLively = random.chance(lively);
  const step = (kind: Kind): [Kind, Op, number] => {
    const op = isLively && random.chance(0.6) ? random.weighted(OPS) : 'none';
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
    return toStory(sagaType, name, [...life, ['closed'], ...late]);
  const again = [step('reopened'), ...followUps(random.between(1, 4))];
  return toStory(sagaType, name + RESTARTS, [...life, ['closed'], ...late, ...again, ['closed']]);
}
