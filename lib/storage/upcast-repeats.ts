// The database compares a repeated event with the stored one as JSON, and cannot run an upcast. So a repeat of an
// event that is stored in an old shape is given the stored text, and the database then drops it like any other.
import { isDeepStrictEqual } from 'node:util';
import type { App } from '../definition/app.js';
import { decode, encode } from '../definition/codec.js';
import type { NewEvent } from '../definition/envelope.js';
import { type AnyEvent, TOPICS } from '../definition/message.js';
import { topicOf } from '../definition/topics.js';
import { holdsUpcast } from '../definition/upcast.js';
import { IdConflictError } from './errors.js';
import type { Operations, Storage, StorageTransaction } from './port/storage.js';

/** Stored events read at once. More saves calls, and holds more data in memory. */
const READ_BATCH = 200;

/** The events whose schemas have an upcast, by type. */
type Upcasts = ReadonlyMap<string, AnyEvent>;
type Reader = Pick<Operations, 'readEventsById'>;
type Respell = <Event extends NewEvent>(event: Event) => Event;
/** Does a write of `events`, each passed through `respell`. */
type Write = <T>(events: readonly NewEvent[], write: (respell: Respell) => Promise<T>) => Promise<T>;

function isRepeat({ type, schema }: AnyEvent, stored: string, given: string): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(encode(type, schema, decode(type, schema, stored))), JSON.parse(given));
  } catch {
    // What cannot be read is other data, and the write says so.
    return false;
  }
}

/** The stored text of each event that equals it only after upcasting. */
async function findRepeats(upcasts: Upcasts, db: Reader, events: readonly NewEvent[]): Promise<Map<NewEvent, string>> {
  const repeats = new Map<NewEvent, string>();
  for (const topic of TOPICS) {
    const candidates = events.filter((event) => upcasts.has(event.type) && topicOf(event) === topic);
    for (let from = 0; from < candidates.length; from += READ_BATCH) {
      const batch = candidates.slice(from, from + READ_BATCH);
      const rows = await db.readEventsById(topic, [...new Set(batch.map(({ id }) => id))]);
      for (const event of batch) {
        const stored = rows.find(({ id, type }) => id === event.id && type === event.type)?.data;
        if (
          stored !== undefined &&
          stored !== event.data &&
          isRepeat(upcasts.get(event.type) as AnyEvent, stored, event.data)
        )
          repeats.set(event, stored);
      }
    }
  }
  return repeats;
}

function respellWith(repeats: ReadonlyMap<NewEvent, string>): Respell {
  return (event) => ({ ...event, data: repeats.get(event) ?? event.data });
}

/** For a transaction, which on PostgreSQL a conflict would end. */
function readingFirst(upcasts: Upcasts, db: Reader): Write {
  return async (events, write) => write(respellWith(await findRepeats(upcasts, db, events)));
}

/** For a write that stands alone. One without a conflict costs nothing more. */
function readingOnConflict(upcasts: Upcasts, db: Reader): Write {
  return async (events, write) => {
    try {
      return await write((event) => event);
    } catch (error) {
      const repeats = error instanceof IdConflictError ? await findRepeats(upcasts, db, events) : undefined;
      if (!repeats?.size) throw error;
      return write(respellWith(repeats));
    }
  };
}

function storing(db: Pick<Operations, 'storeEvents'>, write: Write): Operations['storeEvents'] {
  return (events, expected) => write(events, (respell) => db.storeEvents(events.map(respell), expected));
}

/** The same operations, with each of those that store events done by `write`. What `settleTogether` refuses is settled alone. */
function writingBy<Db extends Operations>(db: Db, write: Write): Db {
  const replaced: Partial<Operations> = {
    storeEvents: storing(db, write),
    commitPage: (commit) =>
      write(
        commit.changes.flatMap(({ events }) => events),
        (respell) =>
          db.commitPage({
            ...commit,
            changes: commit.changes.map((each) => ({ ...each, events: each.events.map(respell) })),
          }),
      ),
    settleCommand: (claim, generation, settlement, isLast) =>
      settlement.outcome === 'done'
        ? write(settlement.events, (respell) =>
            db.settleCommand(claim, generation, { ...settlement, events: settlement.events.map(respell) }, isLast),
          )
        : db.settleCommand(claim, generation, settlement),
  };
  // By descriptor, so that a getter stays live and what `db` has as its own can still be spread.
  const own = { ...Object.getOwnPropertyDescriptors(db), ...Object.getOwnPropertyDescriptors(replaced) };
  return Object.create(Object.getPrototypeOf(db), own);
}

/** A storage that compares a repeated event id after upcasting. For an app with no upcast event, the storage itself. */
export function comparingUpcast(storage: Storage, app: App): Storage {
  const events = TOPICS.flatMap((topic) => app.topics[topic] ?? []);
  const upcasts: Upcasts = new Map(events.filter(({ schema }) => holdsUpcast(schema)).map((each) => [each.type, each]));
  if (upcasts.size === 0) return storage;

  const inTransaction = <Tx extends StorageTransaction>(tx: Tx): Tx => writingBy(tx, readingFirst(upcasts, tx));
  const replaced: Partial<Storage> = {
    begin: async (...args) => inTransaction(await storage.begin(...args)),
    transaction: (work, timeout) => storage.transaction((tx) => work(inTransaction(tx)), timeout),
    within(tx) {
      const db = storage.within(tx);
      return { ...db, storeEvents: storing(db, readingFirst(upcasts, db)) };
    },
  };
  return Object.assign(writingBy(storage, readingOnConflict(upcasts, storage)), replaced);
}
