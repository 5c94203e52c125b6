import { setTimeout as sleep } from 'node:timers/promises';
import type { Scene } from './faults.js';
import type { Worker } from './fleet.js';

const isOf = ({ child }: Worker, owner: string | null): boolean => owner?.includes(`-${child.pid}-`) ?? false;

/** Kills one owner at a time, and gives how many milliseconds passed until a survivor had the last of its partitions. */
export async function timeTakeovers({ stage, fleet, random }: Scene, count: number): Promise<number[]> {
  const readOwners = async () =>
    (await stage.call('consumer', { type: 'parcel' })).partitions.map(({ owner }) => owner);
  const times: number[] = [];
  while (times.length < count) {
    await stage.until('the partitions to be shared', async () => {
      const owners = await readOwners();
      const working = fleet.ready.filter((worker) => owners.some((owner) => isOf(worker, owner)));
      return !owners.includes(null) && working.length === fleet.size;
    });
    // Anywhere between two renewals of its lease.
    await sleep(random.between(0, stage.options.timing.leaseTimeout));
    const victim = random.pick(fleet.ready);
    // Its replacement comes afterwards: the handover to a newcomer is no part of a takeover.
    fleet.size--;
    const killedAt = performance.now();
    victim.child.kill('SIGKILL');
    await stage.until('a takeover', async () => (await readOwners()).every((owner) => owner && !isOf(victim, owner)));
    times.push(Math.round(performance.now() - killedAt));
    fleet.size++;
  }
  return times.sort((a, b) => a - b);
}
