// Faults that take several steps, most of them with instances of their own.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Scene } from './faults.js';
import type { Link } from './link.js';
import type { Item } from './producer.js';
import { BALLAST, type Op, type SagaType, type Story } from './record.js';
import { PATIENCE, type Stage } from './stage.js';
import { allowedStall } from './stalls.js';
import { toStory } from './stories.js';

/** Together they fill a page, which is ten times what a socket holds. */
const LARGE_MESSAGES = 8;
/** Far more than a lease, since other faults strike meanwhile. */
const TAKEOVER = PATIENCE / 2;

/** Behind so many events and commands, work waits for its turn whether or not anyone has taken it over. */
const BACKLOG = 250;

const itemsOf = (story: Story, from?: number, to?: number): Item[] =>
  story.events.slice(from, to).map((event) => [story, event]);

/** Gives whether it came true in time. */
export async function within(ms: number, isMet: () => Promise<unknown>): Promise<boolean> {
  for (const giveUpAt = Date.now() + ms; Date.now() < giveUpAt; await sleep(400)) if (await isMet()) return true;
  return false;
}

/** Starts an instance for each op, in one transaction. */
async function start({ producers }: Scene, type: SagaType, ops: Op[], delay: number): Promise<Story[]> {
  const stories = ops.map((op) => toStory(type, producers.nextId(), [['opened', op, delay]]));
  await producers.publish(stories.flatMap((story) => itemsOf(story)));
  return stories;
}

async function areDone(stage: Stage, stories: Story[]): Promise<boolean> {
  const { skipped, terminated } = stage.acknowledged;
  for (const { sagaType: type, sagaId, events } of stories) {
    if (terminated.has(sagaId) || skipped.has(events[0].id)) continue;
    const found = await stage.call('instance', { type, id: sagaId });
    if (!found?.state || found.deadlines.length + found.commands.length > 0) return false;
  }
  return true;
}

/** The first worker to be sent some large deadlines, commands or events falls silent, until the others have done that work. */
export async function silenceLargeReply(scene: Scene): Promise<void> {
  const { stage, fleet, random } = scene;
  const isFirst = stage.counts.faults['link silent in a large reply'] === 1;
  const op = isFirst ? 'schedule-large' : random.weighted({ 'schedule-large': 2, 'send-large': 2, large: 1 });
  // Trimming reads a deadline's data too, from the history, where these quotes are escaped.
  const mark = op === 'schedule-large' ? `":"${BALLAST}` : BALLAST;
  const links = [...fleet.workers].map(({ link }) => link);
  let silent: Link | undefined;
  let speak: () => void;
  const over = new Promise<void>((resolve) => {
    speak = resolve;
  });
  for (const link of links) {
    link.onData = (chunk, from) => {
      if (silent || from !== 'server' || !chunk.includes(mark)) return;
      silent = link;
      link.silence(over);
    };
  }

  try {
    const stories = await start(scene, random.pick(['parcel', 'order']), Array(LARGE_MESSAGES).fill(op), 1000);
    let [hasBlocked, behindAt] = [false, 0];
    const isTakenOver = await within(TAKEOVER, async () => {
      hasBlocked ||= Boolean(silent) && (await stage.persist(() => stage.witness.isSending()));
      if (scene.producers.backlog > BACKLOG) behindAt = Date.now();
      return areDone(stage, stories);
    });
    if (hasBlocked) stage.count('conditions', 'replies that the server could not finish sending');
    const isUnclear = !isTakenOver && Date.now() - behindAt < TAKEOVER / 2;
    if (isUnclear) stage.count('conditions', 'silences that a backlog outlasted');
    else if (silent && !isTakenOver)
      stage.violate(
        'takeover',
        `A link fell silent in a reply (${op}), and ${TAKEOVER} ms later the others had not done the work of ${stories.map(({ sagaId }) => sagaId)}`,
      );
    // Otherwise the worker gets the rest of a reply that is long out of date.
    if (random.chance(0.5)) silent?.cut();
  } finally {
    for (const link of links) link.onData = undefined;
    speak();
  }
}

/** One command kills each process that runs it. Others kill its slow neighbours again, as those are run anew. */
export async function killByCommand(scene: Scene): Promise<void> {
  const { stage, random } = scene;
  const { leaseTimeout } = stage.options.timing;
  const type = random.pick(['parcel', 'order', 'tally'] as const);
  const slow: Op[] = ['send-slow', 'send-slow', 'send-slow'];
  const stories = await start(scene, type, [...slow, 'send-deadly', ...slow], leaseTimeout * 0.75);
  await sleep(leaseTimeout);
  for (let wave = 0; wave < 6; wave++) {
    stories.push(...(await start(scene, type, ['send-reckless', 'send-reckless'], 0)));
    await sleep(leaseTimeout / 2);
  }
  // What is never done fails the round at its end.
  await within(PATIENCE, () => areDone(stage, stories));
}

/** An event goes by a key whose claim waits past `start-timeout`: behind a failing deadline or event, or failing itself. */
export async function claimKeyLate({ stage, producers }: Scene): Promise<void> {
  const ways: [Op, Op, Op][] = [
    ['schedule-stuck', 'none', 'claim'],
    ['none', 'stuck', 'claim'],
    ['none', 'none', 'claim-stuck'],
  ];
  // In turn: a hold outlasts any earlier message that could claim its key, so one way would cover for another.
  const [first, second, claim] = ways[(stage.counts.faults['message claims a key late'] - 1) % ways.length];
  const story = toStory('order', producers.nextId(), [
    ['opened', first],
    ['stored', second],
    ['stored', claim],
    ['keyed'],
  ]);
  const { sagaId } = story;
  const { startTimeout } = stage.options.timing;
  const undelivered = async () => (await stage.call('instance', { type: 'order', id: sagaId }))?.undelivered.length;

  await producers.publish(itemsOf(story, 0, 1));
  if (first === 'schedule-stuck') await within(startTimeout * 5, undelivered);
  await producers.publish(itemsOf(story, 1));
  await sleep(startTimeout * 2.5);
}

/** Someone else's transaction locks one saga type's instances, until health says that the type has stalled. */
export async function lockInstances({ stage, producers }: Scene): Promise<void> {
  const story = toStory('tally', producers.nextId(), [['opened'], ['closed']]);
  await producers.publish(itemsOf(story, 0, 1));
  await within(TAKEOVER, () => areDone(stage, [story]));
  const isStalled = async () =>
    (await stage.call('health', {})).causes.some(({ kind, sagaType }) => kind === 'stalled' && sagaType === 'tally');
  await stage.witness
    .once('locks', async (tx) => {
      await tx.query('select 1 from TALLY_INSTANCES for update');
      await producers.publish(itemsOf(story, 1));
      if (await within(allowedStall(stage) * 1.25, isStalled)) stage.count('conditions', 'stalls that health reported');
      return false;
    })
    // Another fault may end the server, and the locks with it.
    .catch(() => {});
}
