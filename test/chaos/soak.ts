import { setTimeout as sleep } from 'node:timers/promises';
import type { Scene } from './faults.js';
import { sum } from './round.js';

export const CALM = { events: 0, faults: 0, faultNames: [], callFaults: 0, ownStores: 0, lively: 0.1, abandoned: 0 };

const SAMPLES = 40;
/** How far the last quarter's mean may be above the second's. The first is the warm-up. */
const TOLERANCE = 1.25;
const MIB = 1024 * 1024;

export interface Level {
  readonly measure: string;
  /** The mean in each quarter of the run. */
  readonly quarters: number[];
}

/** Samples a round under steady load. A measure that has not levelled off is a violation. */
export async function soak({ stage, fleet }: Scene, minutes: number, log: (line: string) => void): Promise<Level[]> {
  await stage.witness.timePolls();
  const samples: Record<string, number>[] = [];
  for (let before = await stage.witness.usage(); samples.length < SAMPLES; ) {
    await sleep((minutes * 60_000) / SAMPLES);
    const [usage, memory] = await Promise.all([stage.witness.usage(), fleet.measure()]);
    const polls = usage.polls - before.polls;
    samples.push({
      'largest heap (MiB)': Math.max(...memory.map(({ heap }) => heap)) / MIB,
      'largest resident set (MiB)': Math.max(...memory.map(({ rss }) => rss)) / MIB,
      connections: usage.connections,
      'tables (MiB)': sum(usage.tableBytes) / MIB,
      'time of a poll (ms)': (usage.pollMs - before.pollMs) / polls,
      'blocks read for each poll': (usage.blocks - before.blocks) / polls,
    });
    log(JSON.stringify({ ...samples.at(-1), tableBytes: usage.tableBytes }));
    before = usage;
  }

  return Object.keys(samples[0]).map((measure) => {
    const quarters = [0, 1, 2, 3].map((quarter) => {
      const part = samples.slice((quarter * SAMPLES) / 4, ((quarter + 1) * SAMPLES) / 4);
      return Number((part.reduce((total, sample) => total + sample[measure], 0) / part.length).toFixed(2));
    });
    if (!(quarters[3] <= quarters[1] * TOLERANCE)) stage.violate('growth', `${measure} rose: ${quarters.join(', ')}`);
    return { measure, quarters };
  });
}
