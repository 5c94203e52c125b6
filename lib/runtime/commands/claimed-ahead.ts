import type { ClaimedCommand } from '../../storage/port/outbox.js';

// Claiming ahead saves round trips. Its price is that a waiting command is kept from other workers, and waits for its
// claim to run out if this one dies. These bound that price.

/** The most commands that wait. */
const MAX_AHEAD = 64;
/** A worker claims ahead as many commands as it has finished in this time, so slow handlers get none. */
const WINDOW = 100;
/** More are claimed once the waiting ones are down to this share. Lower makes larger batches; higher keeps slots from idling. */
const REFILL_AT = 1 / 4;
/** A command that has waited this long is given back, so that another worker can run it. */
export const MAX_WAIT = 500;

export interface Waiting {
  readonly command: ClaimedCommand;
  readonly group: string;
}

function countByGroup(all: readonly { readonly group: string }[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { group } of all) counts.set(group, (counts.get(group) ?? 0) + 1);
  return counts;
}

/** Commands that are claimed and wait for room. With quick handlers, a claim for each would cost as much as the handler. */
export class ClaimedAhead {
  #waiting: (Waiting & { readonly since: number })[] = [];
  readonly #finished: { readonly group: string; readonly at: number }[] = [];

  get size(): number {
    return this.#waiting.length;
  }

  /** The handlers are quick, and few commands are waiting. */
  get isLow(): boolean {
    const finished = this.#finished;
    const since = performance.now() - WINDOW;
    while ((finished[0]?.at ?? Infinity) <= since) finished.shift();
    // One finished command says nothing of how quick the handlers are.
    return finished.length > 1 && this.size <= finished.length * REFILL_AT;
  }

  /** How many more to claim of each group. Empty while enough are waiting. */
  get wanted(): Map<string, number> {
    if (!this.isLow) return new Map();
    const waiting = this.count();
    return new Map(
      [...countByGroup(this.#finished)].map(([group, count]) => [
        group,
        Math.max(0, count - (waiting.get(group) ?? 0)),
      ]),
    );
  }

  /** For each group, how many are waiting. */
  count(mayStart?: (command: ClaimedCommand) => boolean): Map<string, number> {
    return countByGroup(mayStart ? this.#waiting.filter(({ command }) => mayStart(command)) : this.#waiting);
  }

  add(waiting: Waiting): void {
    this.#waiting.push({ ...waiting, since: performance.now() });
  }

  /** Takes the group's oldest that may start. */
  take(group: string, mayStart: (command: ClaimedCommand) => boolean): ClaimedCommand | undefined {
    const index = this.#waiting.findIndex((each) => each.group === group && mayStart(each.command));
    return index < 0 ? undefined : this.#waiting.splice(index, 1)[0]?.command;
  }

  /** Takes those that have waited at least `age`, and those of the groups that are restricted by now. */
  takeUnwanted(age: number, isRestricted: (group: string) => boolean): ClaimedCommand[] {
    const before = performance.now() - age;
    const unwanted = this.#waiting.filter(({ since, group }) => since <= before || isRestricted(group));
    if (unwanted.length > 0) this.#waiting = this.#waiting.filter((each) => !unwanted.includes(each));
    return unwanted.map(({ command }) => command);
  }

  noteFinished(group: string): void {
    if (this.#finished.push({ group, at: performance.now() }) > MAX_AHEAD) this.#finished.shift();
  }
}
