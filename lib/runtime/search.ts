import type { Positions } from '../delivery/model.js';
import type { Due, Poll } from '../storage/port/consumers.js';

/**
 * Recorded in place of a message's id. Most deaths are no message's doing, so a suspect partition first runs at full
 * speed. Only a second death, with this on record, has its handlers run singly.
 */
export const WHOLE_PAGE = '';

/**
 * The search of suspect partitions for a message that kills its process. It covers what their last owner may have been
 * running: one page of events, and the queues that were due. Recording each handler is slow, so it commits as it goes.
 */
export class Search {
  readonly #bounds = new Map<number, { readonly through: Positions; readonly dueBy: number }>();

  /** Gives how far each partition must read to be cleared. One with an old queue still `untaken` is left out. */
  ends(poll: Poll, read: readonly number[], untaken: readonly Due[]): Map<number, Positions> {
    const suspects = poll.partitions.filter(({ suspect }) => suspect).map(({ partition }) => partition);
    for (const partition of this.#bounds.keys()) if (!suspects.includes(partition)) this.#bounds.delete(partition);

    const ends = new Map<number, Positions>();
    for (const partition of suspects.filter((each) => read.includes(each))) {
      const bound = this.#bounds.get(partition) ?? { through: poll.through ?? poll.heads, dueBy: poll.now };
      this.#bounds.set(partition, bound);
      if (!untaken.some((due) => due.partition === partition && due.dueAt < bound.dueBy))
        ends.set(partition, bound.through);
    }
    return ends;
  }
}
