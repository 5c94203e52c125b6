// Takes a short story through loops that are stepped by hand, with a fault in one of their calls to the database.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { connect } from '../../lib/index.js';
import { Outbox } from '../../lib/runtime/commands/outbox.js';
import { Consumer } from '../../lib/runtime/consuming/consumer.js';
import { Deadlines } from '../../lib/runtime/deadlines/deadlines.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { register } from '../../lib/runtime/startup/register.js';
import { openDriver } from '../../lib/storage/drivers/open-driver.js';
import { isTransient } from '../../lib/storage/errors.js';
import { createAppDatabase } from '../support/database.js';
import { type Build, chaosApp, producerApp } from './app.js';
import { check } from './checker.js';
import { DIALECTS } from './dialect.js';
import { type CallFault, faultyDriver, through } from './faulty-driver.js';
import { definitionsOf, type Item, store } from './producer.js';
import { Provider } from './provider.js';
import { Acknowledged, type Planned } from './record.js';
import { type Step, toStory } from './stories.js';
import type { Verdict } from './verdict.js';

const HOUR = 3_600_000;
// Short leases, since a claim whose reply is lost must run out. No other worker is there to take a partition.
const timing = { pollingInterval: 1, leaseTimeout: 150, startTimeout: HOUR, retryDelay: 0, retention: HOUR };

type LoopName = 'consumer' | 'outbox' | 'deadlines';

export interface Hands {
  readonly place: number;
  readonly events: readonly Planned[];
  publish(events: readonly Planned[]): Promise<void>;
  /** Gives 0 if the loop has more to do at once, or met the fault. */
  step(loop: LoopName): Promise<number>;
  stepUntil(loops: readonly LoopName[], isMet: () => unknown): Promise<void>;
  isAtRest(): Promise<boolean>;
}

export interface Sweep extends Partial<Build> {
  readonly kind: CallFault['kind'];
  readonly steps: Step[];
  play(hands: Hands): Promise<void>;
}

/** Plays the story with the fault in its first call, then in its second, until a run has no such call. Gives each run's counts. */
export async function sweep({ kind, steps, play, ...build }: Sweep): Promise<Verdict['counts'][]> {
  const dialect = DIALECTS.postgres;
  const { url } = await createAppDatabase();
  const app = chaosApp({ release: 0, hasOwnStore: false, timing, book: dialect.book, ...build });
  const clean = await openEngine(app, { database: url, intent: 'work' });
  const generations = await register(clean, 'work');
  const [driver, producer, witness] = [
    await openDriver(url),
    await connect(producerApp, { database: url }),
    dialect.witness(url),
  ];
  onTestFinished(() => Promise.all([clean.storage, driver, producer, witness].map((each) => each.close())));
  await witness.watch();
  const outlet = { name: 'current', connection: producer, definitions: definitionsOf(producerApp) };
  const provider = build.providerFolder ? new Provider(build.providerFolder) : undefined;

  async function run(place: number) {
    const fault = { kind, delay: 5 + (place % 4) * 10 };
    const story = toStory('order', `${kind}${place}`, steps);
    const acknowledged = new Acknowledged();
    acknowledged.stories.set(story.sagaId, story);
    const calls: string[] = [];
    const faulty = faultyDriver(driver, (call) => (calls.push(call) === place ? fault : undefined));
    const engine = through(clean, dialect, faulty);
    const worker = 'sweeper';
    const loops = {
      consumer: new Consumer(engine, { sagaType: 'order', generation: generations.get('order'), worker }),
      outbox: new Outbox(engine, generations),
      deadlines: new Deadlines(engine, worker, generations),
    };
    const { signal } = new AbortController();
    const forgive = (error) => (isTransient(error) ? 0 : Promise.reject(error));
    const step = (name: LoopName) => loops[name].step(signal).catch(forgive);

    await play({
      place,
      events: story.events,
      step,
      async publish(events) {
        const sentAt = Date.now();
        const items = events.map((event): Item => [story, event]);
        await witness.once(events[0].id, (tx) => store(outlet, tx, story.sagaId, items).then(() => true));
        for (const event of events) Object.assign(event, { sentAt, ackedAt: Date.now() });
      },
      async stepUntil(names, isMet) {
        for (let turn = 0; !(await isMet()); turn++) {
          expect(turn, `no progress after ${kind} in ${calls[place - 1]}`).toBeLessThan(2000);
          for (const name of names) await step(name);
          if (calls.length >= place) await sleep(Math.min(turn, 20));
        }
      },
      isAtRest: async () => !(await clean.storage.readWork(['order'])).pending,
    });
    await faulty.settled();
    for (const loop of Object.values(loops)) await loop.stop().catch(forgive);
    await faulty.settled();

    const observed = { ...(await witness.collect()), calls: provider?.takeCalls() };
    const { violations, counts } = check(acknowledged, observed, { ...timing, isDeathless: true });
    expect(violations, `call ${place}: ${calls[place - 1]}`).toEqual([]);
    return { counts, metFault: calls.length >= place };
  }

  const all: Verdict['counts'][] = [];
  for (let isOver = false; !isOver; ) {
    const { counts, metFault } = await run(all.length + 1);
    all.push(counts);
    isOver = !metFault;
  }
  return all;
}
