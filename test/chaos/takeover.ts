import type { Scene } from './faults.js';

/** Kills one owner at a time, and gives how many milliseconds passed until its last partition had another. */
export async function timeTakeovers({ stage, fleet, random }: Scene, count: number): Promise<number[]> {
  const owns = async (pid: number): Promise<boolean> =>
    (await stage.call('consumer', { type: 'parcel' })).partitions.some(
      ({ owner }) => !owner || owner.includes(`-${pid}-`),
    );
  const times: number[] = [];
  while (times.length < count) {
    await stage.until('the partitions to be shared', async () => {
      const { partitions } = await stage.call('consumer', { type: 'parcel' });
      const isOwner = ({ child }) => partitions.some(({ owner }) => owner?.includes(`-${child.pid}-`));
      return fleet.ready.filter(isOwner).length === fleet.size;
    });
    const { child } = random.pick(fleet.ready);
    const killedAt = performance.now();
    child.kill('SIGKILL');
    await stage.until('a takeover', async () => !(await owns(child.pid)));
    times.push(Math.round(performance.now() - killedAt));
  }
  return times.sort((a, b) => a - b);
}
