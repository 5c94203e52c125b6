import { CommandSlots } from '../../runtime/commands/command-slots.js';

/** An invocation's slots, which its wakes queue for. */
export class BatchSlots extends CommandSlots {
  readonly #waiting = new Map<string, (() => void)[]>();

  /** How many are in line, of all groups. */
  get waiting(): number {
    return [...this.#waiting.values()].flat().length;
  }

  /** Resolves once the group has taken a slot. */
  wait(group: string): Promise<void> {
    return new Promise((resolve) => {
      this.#waiting.set(group, [...(this.#waiting.get(group) ?? []), resolve]);
      // Later, so that the wakes of one batch are all in line before the slots are shared.
      queueMicrotask(() => this.#handOut());
    });
  }

  /** Takes up to `count` slots that nothing waits for. Gives how many. */
  takeSpare(group: string, count: number): number {
    const taken = Math.min(count, this.free, this.headroom(group));
    for (let index = 0; index < taken; index++) this.take(group);
    return taken;
  }

  override release(group: string): void {
    super.release(group);
    this.#handOut();
  }

  #handOut(): void {
    for (const group of this.share(new Map([...this.#waiting].map(([name, queue]) => [name, queue.length])))) {
      this.take(group);
      this.#waiting.get(group)?.shift()?.();
    }
  }
}
