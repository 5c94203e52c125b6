import type { App } from '../../definition/app.js';
import type { NewEvent } from '../../definition/envelope.js';
import { hasCode, SagalineError } from '../../definition/errors.js';
import type { Engine } from '../../runtime/engine.js';
import { conflictingIndex } from '../../storage/errors.js';
import type { Published } from '../routes.js';
import { transact } from './act.js';
import { quoted } from './words.js';

const PROGRESS_INTERVAL = 2000;

export type CheckEvents = (
  app: App,
  file: AsyncIterable<Uint8Array>,
  options: { readonly name: string; readonly onProgress: (count: number) => void },
) => Promise<{ readonly count: number; batches(): AsyncIterable<NewEvent[]>; dispose(): Promise<void> }>;

/** Checks the whole file, then stores it in one transaction, so that a conflict at its end stores nothing either. */
export async function publish(
  engine: Engine,
  checkEvents: CheckEvents,
  file: AsyncIterable<Uint8Array>,
  name: string,
): Promise<Published> {
  let reportedAt = performance.now();
  function progress(fields: object, message: string): void {
    if (performance.now() - reportedAt < PROGRESS_INTERVAL) return;
    reportedAt = performance.now();
    engine.log.info(fields, message);
  }

  const checked = await checkEvents(engine.app, file, {
    name,
    onProgress: (done) => progress({ done }, 'Checking events'),
  });
  const events = checked.count;
  const stored = await transact(engine, async (tx) => {
    let done = 0;
    let fresh = 0;
    for await (const batch of checked.batches()) {
      try {
        fresh += (await tx.storeEvents(batch)).stored;
      } catch (error) {
        if (!hasCode(error, 'event-id-conflict')) throw error;
        const index = conflictingIndex(error);
        throw new SagalineError(
          'event-id-conflict',
          `${name}, event ${done + index + 1}: Field "id": ${quoted(batch[index]?.id ?? '')} is taken by an event with another type, stream or data. Give each event its own id. Nothing was stored.`,
        );
      }
      done += batch.length;
      progress({ done, events }, 'Storing events');
    }
    return fresh;
  }).finally(() => checked.dispose());
  engine.wakeups.emit('consumers');
  return { events, stored };
}
