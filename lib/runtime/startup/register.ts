import { compareText } from '../../definition/compare-text.js';
import { StartupError } from '../../definition/errors.js';
import { fingerprint } from '../../definition/fingerprint.js';
import type { Topic } from '../../definition/message.js';
import type { Positions } from '../../delivery/model.js';
import { type SagaRules, withFormerReads } from '../../delivery/rules.js';
import { ERASURE_LOCK } from '../../storage/port/erasure.js';
import type { Inheritance, Reads, Registration } from '../../storage/port/startup.js';
import type { Operations } from '../../storage/port/storage.js';
import { findNowReadable } from '../consuming/now-readable.js';
import { takeBarrier } from '../engine/barrier.js';
import type { Engine } from '../engine/engine.js';
import { type Generations, superseded } from '../engine/generations.js';
import { registerRecurrences } from './register-recurrences.js';

/**
 * Every intent registers saga types that are new. For a changed definition, `connect` does nothing,
 * `work` raises the generation unless the definition is an older one, and `deploy` raises it even then.
 */
export type Intent = 'connect' | 'work' | 'deploy';

const BEGINNING: Positions = { 'event-store': 0, capture: 0 };

interface Candidate {
  readonly rules: SagaRules;
  readonly instanceTable: string;
  readonly fingerprint: string;
}

function candidateOf({ app, storage }: Engine, rules: SagaRules): Candidate {
  const instanceTable = (storage.tables.instances.get(rules.type) as string).toLowerCase();
  return {
    rules,
    instanceTable,
    fingerprint: fingerprint(app, rules.saga, [instanceTable, rules.settings.partitions]),
  };
}

function* checkLayout({ rules, instanceTable }: Candidate, known: Registration): Generator<string> {
  const { type, settings } = rules;
  if (settings.partitions !== known.partitions) {
    yield `Saga "${type}" has data in ${known.partitions} partitions, but the settings give it ${settings.partitions}. Set its consumer.partitions back to ${known.partitions}.`;
  }
  if (instanceTable !== known.instanceTable) {
    yield `Saga "${type}" has data in the table ${known.instanceTable.toUpperCase()}, but would now use ${instanceTable.toUpperCase()}. Set its table back.`;
  }
}

export function* checkPending(
  { type, spec }: SagaRules,
  { deadlines = [], commands = [], undos = [] }: Partial<Inheritance>,
): Generator<string> {
  for (const name of deadlines.filter((name) => !Object.hasOwn(spec.deadlines, name))) {
    yield `Saga "${type}" has pending "${name}" deadlines but no longer declares them. Keep the deadline and its handler until none is left.`;
  }
  const isGone = (name: string): boolean => !spec.sends.some((command) => command.type === name);
  for (const name of commands.filter(isGone)) {
    yield `Saga "${type}" has pending "${name}" commands but no longer declares them. Keep the command in "sends" until they have run or been skipped.`;
  }
  for (const name of undos.filter(isGone)) {
    yield `Saga "${type}" has stored undos that need the command "${name}" but no longer declares it. Keep it in "sends" until those instances have ended.`;
  }
}

/** An event type that is new to a saga is read from where its furthest partition stands, so all partitions agree. */
export function readsOf(rules: SagaRules, known: Reads | undefined, furthest: Positions): Reads {
  const { reads } = known ? withFormerReads(rules, known) : rules;
  const since = (topic: Topic): Reads[Topic] => {
    const earlier = new Map(Object.entries(known?.[topic] ?? {}));
    return Object.fromEntries(reads[topic].map((type) => [type, earlier.get(type) ?? furthest[topic]]));
  };
  return { 'event-store': since('event-store'), capture: since('capture') };
}

function isCurrent({ fingerprint }: Candidate, known: Registration | undefined): boolean {
  return known?.fingerprints.at(-1) === fingerprint;
}

/** Why a worker's startup would refuse a definition, apart from `checkPending`. It registers nothing. */
export function foreseeRefusals(engine: Engine, rules: SagaRules, known: Registration, hasData: boolean): string[] {
  const candidate = candidateOf(engine, rules);
  if (isCurrent(candidate, known)) return [];
  if (known.fingerprints.includes(candidate.fingerprint)) return [superseded(rules.type).message];
  return hasData ? [...checkLayout(candidate, known)] : [];
}

/** Gives the causes that keep the definition from being registered. */
async function registerType(
  tx: Operations,
  candidate: Candidate,
  known: Registration | undefined,
  intent: Intent,
  latest: Positions,
): Promise<string[]> {
  const { rules, instanceTable, fingerprint } = candidate;
  if (isCurrent(candidate, known)) return [];
  const isOlder = known?.fingerprints.includes(fingerprint) && intent !== 'deploy';
  if (isOlder && intent === 'work') throw superseded(rules.type);
  if (isOlder) return [];

  const inheritance = known && (await tx.readInheritance(rules.type));
  if (known && inheritance) {
    const causes = [...(inheritance.hasData ? checkLayout(candidate, known) : []), ...checkPending(rules, inheritance)];
    if (causes.length > 0 || intent === 'connect') return causes;
    await tx.rewind(rules.type, await findNowReadable(tx, rules));
  }
  const registration: Registration = {
    sagaType: rules.type,
    generation: (known?.generation ?? 0) + 1,
    fingerprints: [...(known?.fingerprints ?? []).filter((older) => older !== fingerprint), fingerprint],
    partitions: rules.settings.partitions,
    instanceTable,
    reads: readsOf(rules, known?.reads, inheritance?.furthest ?? BEGINNING),
    declaresUndos: rules.spec.undos.length > 0,
  };
  await tx.register(registration, rules.settings.start === 'latest' ? latest : BEGINNING);
  return [];
}

async function readKnown(storage: Operations): Promise<Map<string, Registration>> {
  return new Map((await storage.readRegistrations()).map((known) => [known.sagaType, known]));
}

/** Registers all of the app's saga types or none, then its recurrences, and gives the generations in force. */
export async function register(engine: Engine, intent: Intent): Promise<Generations> {
  const { storage } = engine;
  const candidates = [...engine.rules.values()].map((rules) => candidateOf(engine, rules));
  let known = await readKnown(storage);
  // In one order, so that two startups cannot deadlock.
  const changed = candidates
    .filter((each) => !isCurrent(each, known.get(each.rules.type)))
    .sort((a, b) => compareText(a.rules.type, b.rules.type));
  const generations = new Map([...known].map(([type, { generation }]) => [type, generation]));

  if (changed.length > 0) {
    const needsBarrier = changed.some(({ rules }) => !known.has(rules.type) && rules.settings.start === 'latest');
    const latest = needsBarrier ? (await takeBarrier(storage)).heads : BEGINNING;
    await storage.transaction(async (tx) => {
      for (const { rules } of changed) await tx.lockConsumer(rules.type, true);
      await tx.lockConsumer(ERASURE_LOCK, false);
      known = await readKnown(tx);
      const causes: string[] = [];
      for (const each of changed)
        causes.push(...(await registerType(tx, each, known.get(each.rules.type), intent, latest)));
      if (causes.length > 0) throw new StartupError(causes);
      // Only the locked types: another may have been raised since, by code that this is not.
      known = await readKnown(tx);
      for (const { rules } of changed) generations.set(rules.type, known.get(rules.type)?.generation as number);
    });
  }
  await registerRecurrences(engine, intent === 'connect');
  return new Map(candidates.map(({ rules }) => [rules.type, generations.get(rules.type) as number]));
}

/** The generations of the saga types whose definition here is the one in force. It registers nothing. */
export async function currentGenerations(engine: Engine): Promise<Generations> {
  const known = await readKnown(engine.storage);
  const current = [...engine.rules.values()].filter((rules) =>
    isCurrent(candidateOf(engine, rules), known.get(rules.type)),
  );
  return new Map(current.map(({ type }) => [type, known.get(type)?.generation as number]));
}
