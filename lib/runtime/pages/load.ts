import type { Database, FoundInstance, SagaStore } from '../../definition/saga-store.js';
import type { Recipient } from '../../delivery/instance-run.js';
import { toError } from '../../delivery/route.js';
import { isTransient } from '../../storage/errors.js';
import type { LoadRequest } from '../../storage/port/consumers.js';
import { type Engine, storeOf } from '../engine/engine.js';

type Found = Pick<Recipient, 'instance' | 'error'>;

export interface LoadedRecipients {
  /** In the order asked for; fewer when they do not fit in a page. */
  readonly recipients: readonly Pick<Recipient, 'instance' | 'error' | 'undelivered'>[];
  readonly deadlines: readonly string[];
}

/** For a store that keeps no end time, `endedAt` is the epoch. */
export async function findInstance(
  engine: Engine,
  sagaType: string,
  sagaId: string,
): Promise<(FoundInstance & { endedAt: Date | null }) | null> {
  const found = await engine.storage.transaction(({ db }) => storeOf(engine).find(db, sagaType, sagaId));
  return found ? { ...found, endedAt: found.ended ? (found.endedAt ?? new Date(0)) : null } : null;
}

function toFound(found: FoundInstance | null | undefined): Found {
  if (!found) return { instance: null };
  const { state, upgradeCount, ended, version } = found;
  return { instance: { state: JSON.stringify(state) ?? 'null', upgradeCount, ended, version } };
}

/** The most ids in one call of `findMany`. Sizes are unknown until it returns, and each state can be a megabyte. */
const MAX_IDS = 32;

/** By store, the size of the largest state in the last call of its `findMany`. */
const largest = new WeakMap<SagaStore, number>();

function sizeOf({ instance }: Found): number {
  return instance?.state.length ?? 0;
}

/** Finds from the first id on, `count()` at a time, until `maxBytes` have been found. */
async function findUpTo(
  ids: readonly string[],
  maxBytes: number,
  count: () => number,
  find: (ids: readonly string[]) => Promise<Found[]>,
): Promise<Found[]> {
  const all: Found[] = [];
  for (let bytes = 0; all.length < ids.length && bytes < maxBytes; ) {
    for (const found of await find(ids.slice(all.length, all.length + count()))) {
      all.push(found);
      bytes += sizeOf(found);
    }
  }
  return all;
}

async function findSome(store: SagaStore, db: Database, sagaType: string, ids: readonly string[]): Promise<Found[]> {
  const all = store.findMany
    ? await store.findMany(db, sagaType, ids)
    : [await store.find(db, sagaType, ids[0] as string)];
  if (all.length !== ids.length)
    throw new Error('findMany must give one result for each id, null where there is no instance.');
  const found = all.map(toFound);
  largest.set(store, Math.max(1, ...found.map(sizeOf)));
  return found;
}

/** After an error each is tried alone, so that one bad row fails only its own instance. */
async function findInOwnStore(
  engine: Engine,
  store: SagaStore,
  sagaType: string,
  ids: readonly string[],
): Promise<Found[]> {
  const { storage } = engine;
  const { pageBytes } = storage;
  const count = (): number =>
    store.findMany ? Math.min(MAX_IDS, Math.ceil(pageBytes / (largest.get(store) ?? 1))) : 1;
  try {
    return await storage.transaction(({ db }) =>
      findUpTo(ids, pageBytes, count, (some) => findSome(store, db, sagaType, some)),
    );
  } catch (error) {
    if (isTransient(error)) throw error;
    if (ids.length === 1) return [{ instance: null, error: toError(error) }];
    return findUpTo(
      ids,
      pageBytes,
      () => 1,
      (one) => findInOwnStore(engine, store, sagaType, one),
    );
  }
}

export async function load(
  engine: Engine,
  request: Pick<LoadRequest, 'sagaType' | 'recipients' | 'deadlines'>,
): Promise<LoadedRecipients> {
  const { storage, ownStore } = engine;
  if (request.recipients.length === 0) return { recipients: [], deadlines: [] };
  const loaded = await storage.loadRecipients({ ...request, withInstances: !ownStore, maxBytes: storage.pageBytes });
  if (!ownStore) return loaded;
  const ids = request.recipients.slice(0, loaded.recipients.length).flatMap(({ sagaId }) => sagaId ?? []);
  if (ids.length === 0) return loaded;

  const found = (await findInOwnStore(engine, ownStore, request.sagaType, ids)).values();
  const recipients: LoadedRecipients['recipients'][number][] = [];
  for (const [index, recipient] of loaded.recipients.entries()) {
    const own = request.recipients[index]?.sagaId === null ? recipient : found.next().value;
    if (!own) break;
    recipients.push({ ...recipient, ...own });
  }
  return { recipients, deadlines: loaded.deadlines };
}
