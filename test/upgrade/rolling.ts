// npm run test:upgrade: a rolling upgrade from the first release and a rollback, under load and judged by the chaos checker.
import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { DIALECTS } from '../chaos/dialect.js';
import { finish } from '../chaos/finish.js';
import { DEFAULTS, playRound } from '../chaos/round.js';
import { loadVersion } from '../chaos/version.js';
import { buildFirstRelease } from './first-release.js';
import { Rollout } from './rolling-phases.js';

const {
  dialect: dialects,
  seed,
  rate,
} = new Command('npm run test:upgrade --')
  .description('Upgrades from the first release and rolls back, under load and faults, on servers of its own.')
  .addOption(new Option('--dialect <names...>').choices(Object.keys(DIALECTS)).default(['postgres', 'mariadb']))
  .option('--seed <n>', 'decides the workload and the faults', Number, randomInt(2 ** 31))
  .option('--rate <n>', 'events each second', Number, 100)
  .parse()
  .opts();

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
const root = await buildFirstRelease();
const folder = await mkdtemp(join(tmpdir(), 'sagaline-upgrade-'));
try {
  const version = await loadVersion({ name: 'first', lib: join(root, 'dist/lib') }, folder);
  for (const dialect of dialects) {
    console.error(`${dialect}, seed ${seed}`);
    let rollout: Rollout;
    const outcome = await playRound({
      ...DEFAULTS,
      dialect,
      seed,
      version,
      timing: { ...DEFAULTS.timing, stallTimeout: undefined },
      // The first release has no lanes, groups, undos or recurrences, and hands on no metadata of the app's own.
      trips: 0,
      quick: 0,
      rate,
      onProgress: (line) => console.error(`    ${line}`),
      // The phases bring their own faults.
      events: 0,
      faults: 0,
      faultNames: [],
      openFleet: (stage) => (rollout = new Rollout(stage, console.error)),
      prelude: (scene) => rollout.play(scene),
    });
    finish(outcome, { dialect, phases: rollout.phases });
  }
} finally {
  await rm(folder, { recursive: true, force: true });
}
