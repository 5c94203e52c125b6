import type { Database, FoundInstance, SagaStore } from '../definition/saga-store.js';
import type { Subject } from '../delivery/instance-run.js';
import { toError } from '../delivery/route.js';
import { isTransient } from '../storage/errors.js';
import type { LoadRequest } from '../storage/port/consumers.js';
import type { Engine } from './engine.js';

type Found = Pick<Subject, 'instance' | 'error'>;

export interface LoadedSubjects {
  /** In the order asked for; fewer when they do not fit in a page. */
  readonly subjects: readonly Pick<Subject, 'instance' | 'error' | 'undelivered'>[];
  readonly deadlines: readonly string[];
}

/** For a store that keeps no end time, `endedAt` is the epoch. */
export async function findInstance(
  { storage, ownStore }: Engine,
  sagaType: string,
  sagaId: string,
): Promise<(FoundInstance & { endedAt: Date | null }) | null> {
  const found = await storage.transaction(({ db }) => (ownStore ?? storage.builtInStore).find(db, sagaType, sagaId));
  return found ? { ...found, endedAt: found.ended ? (found.endedAt ?? new Date(0)) : null } : null;
}

function toFound(found: FoundInstance | null | undefined): Found {
  if (!found) return { instance: null };
  const { state, upgradeCount, ended, version } = found;
  return { instance: { state: JSON.stringify(state) ?? 'null', upgradeCount, ended, version } };
}

async function findAll(
  store: SagaStore,
  db: Database,
  sagaType: string,
  ids: readonly string[],
  maxBytes: number,
): Promise<Found[]> {
  if (store.findMany) {
    const all = await store.findMany(db, sagaType, ids);
    if (all.length !== ids.length)
      throw new Error('findMany must give one result for each id, null where there is no instance.');
    return all.map(toFound);
  }
  const all: Found[] = [];
  let bytes = 0;
  for (const id of ids) {
    const found = toFound(await store.find(db, sagaType, id));
    all.push(found);
    bytes += found.instance?.state.length ?? 0;
    if (bytes >= maxBytes) break;
  }
  return all;
}

/** After an error each is tried alone, so that one bad row fails only its own instance. */
async function findInOwnStore(
  engine: Engine,
  store: SagaStore,
  sagaType: string,
  ids: readonly string[],
): Promise<Found[]> {
  const { storage } = engine;
  try {
    return await storage.transaction(({ db }) => findAll(store, db, sagaType, ids, storage.pageBytes));
  } catch (error) {
    if (isTransient(error)) throw error;
    if (ids.length === 1) return [{ instance: null, error: toError(error) }];
    const all: Found[] = [];
    for (const id of ids) all.push(...(await findInOwnStore(engine, store, sagaType, [id])));
    return all;
  }
}

export async function load(
  engine: Engine,
  request: Pick<LoadRequest, 'sagaType' | 'subjects' | 'deadlines'>,
): Promise<LoadedSubjects> {
  const { storage, ownStore } = engine;
  if (request.subjects.length === 0) return { subjects: [], deadlines: [] };
  const loaded = await storage.loadSubjects({ ...request, withInstances: !ownStore, maxBytes: storage.pageBytes });
  if (!ownStore) return loaded;
  const ids = request.subjects.slice(0, loaded.subjects.length).flatMap(({ sagaId }) => sagaId ?? []);
  if (ids.length === 0) return loaded;

  const found = (await findInOwnStore(engine, ownStore, request.sagaType, ids)).values();
  const subjects: LoadedSubjects['subjects'][number][] = [];
  for (const [index, subject] of loaded.subjects.entries()) {
    const own = request.subjects[index]?.sagaId === null ? subject : found.next().value;
    if (!own) break;
    subjects.push({ ...subject, ...own });
  }
  return { subjects, deadlines: loaded.deadlines };
}
