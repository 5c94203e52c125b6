import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SLOWEST = [
  'chaos/round',
  'aws/rehearsal',
  'chaos/sweep',
  'cdk/synth',
  'processes/',
  'docs/tutorial',
  'cli/commands',
  'aws/waker/faults',
  'dashboard/',
];

/** A fresh clone has no record of durations, and a slow file that starts last would run alone. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) =>
      [...SLOWEST, ''].findIndex((name) => moduleId.includes(`/test/${name}`));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
