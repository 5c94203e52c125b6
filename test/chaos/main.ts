import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { DIALECTS } from './dialect.js';
import { FAULTS } from './faults.js';
import { finish } from './finish.js';
import { DEFAULTS, playRound } from './round.js';
import { removeSafeguards } from './safeguards.js';
import { CALM, type Soaked, soak } from './soak.js';
import { timeTakeovers } from './takeover.js';

function number(text: string): number {
  if (Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Give a number, 0 or more.');
}

function withTiming({ pollingInterval, leaseTimeout, retention, ...flags }) {
  return { ...flags, timing: { ...DEFAULTS.timing, pollingInterval, leaseTimeout, retention } };
}

const program = new Command('npm run chaos --').description(
  'Tests the guarantees under faults, on a server of its own.',
);
const withCommon = (command: Command): Command =>
  command
    .option('--seed <n>', 'decides the workload and the faults', number, randomInt(2 ** 31))
    .option('--polling-interval <ms>', 'of the workers', number, DEFAULTS.timing.pollingInterval)
    .option('--lease-timeout <ms>', 'of the workers', number, DEFAULTS.timing.leaseTimeout)
    .option('--retention <ms>', 'of ended instances and captured events', number, DEFAULTS.timing.retention)
    .addOption(new Option('--dialect <name>').choices(Object.keys(DIALECTS)).default(DEFAULTS.dialect));

withCommon(program.command('round', { isDefault: true }))
  .description('load and faults, then the checker')
  .option('--events <n>', 'go on until producers have sent this many events', number, DEFAULTS.events)
  .option('--faults <n>', 'and this many faults', number, DEFAULTS.faults)
  .option('--minutes <n>', 'but stop the faults after this long', number)
  .option('--rate <n>', 'events each second', number, DEFAULTS.rate)
  .option('--lively <share>', 'of instances that send commands, set deadlines and fail', number, DEFAULTS.lively)
  .option(
    '--trips <share>',
    'of those that use lanes, groups and undos; 0 also drops the recurrence',
    number,
    DEFAULTS.trips,
  )
  .option('--quick <share>', 'of plain events that send two quick commands', number, DEFAULTS.quick)
  .option('--abandoned <share>', 'of the lively instances that never end', number, DEFAULTS.abandoned)
  .option('--own-stores <share>', "of workers that save through the app's own store", number, DEFAULTS.ownStores)
  .option('--workers <n>', 'how many at first; one more may join', number, DEFAULTS.workers)
  .option('--slots <n>', "each worker's commands.concurrency-limit", number)
  .option('--fault-interval <ms>', 'the mean time between faults', number, DEFAULTS.faultInterval)
  .option('--restarts <factor>', 'scales how often the faults come that start processes anew', number, 1)
  .option('--call-faults <n>', "of each worker's calls to the database, each second", number, DEFAULTS.callFaults)
  .option('--only-calls <text>', 'those faults strike only the calls whose SQL has this text')
  .addOption(new Option('--only <faults...>', 'strike with these alone').choices(Object.keys(FAULTS)))
  .option('--until <rules...>', 'end as soon as one of these is seen to be broken, without waiting for the checker')
  .option('--lambda', 'work with the Lambda functions over the Data API, rehearsed locally')
  .option('--on-demand', 'the same, with the stack on demand')
  .action(async ({ only, until, lambda, onDemand, ...flags }) => {
    console.error(`Seed ${flags.seed}`);
    const outcome = await playRound({
      ...DEFAULTS,
      ...withTiming(flags),
      ...(lambda && (await import('./functions.js')).ON_LAMBDA),
      ...(onDemand && (await import('./functions.js')).ON_DEMAND),
      ...(only && { faultNames: only }),
      onProgress: console.error,
      onViolation(violation) {
        if (!until?.includes(violation.rule)) return;
        finish({ seed: flags.seed, violations: [violation] });
        process.exit();
      },
    });
    finish(outcome);
  });

withCommon(program.command('takeover'))
  .description('kills one worker at a time under steady load, and times how long its partitions have no living owner')
  .option('--kills <n>', 'how many', number, 10)
  .action(async ({ kills, ...flags }) => {
    let takeoverMs: number[];
    const outcome = await playRound({
      ...DEFAULTS,
      ...withTiming(flags),
      ...CALM,
      async prelude(scene) {
        takeoverMs = await timeTakeovers(scene, kills);
      },
    });
    finish(outcome, { aimMs: flags.leaseTimeout + 2 * flags.pollingInterval, takeoverMs });
  });

withCommon(program.command('soak'))
  .description('steady load with no faults: memory, connections, tables and poll cost must level off')
  .option('--minutes <n>', 'how long', number, 20)
  .option('--rate <n>', 'events each second', number, 200)
  .action(async ({ minutes, ...flags }) => {
    let found: Soaked;
    const outcome = await playRound({
      ...DEFAULTS,
      ...withTiming(flags),
      ...CALM,
      async prelude(scene) {
        found = await soak(scene, minutes, console.error);
      },
    });
    finish(outcome, found);
  });

program
  .command('safeguards [names...]')
  .description('removes each safeguard from a copy of the code, and expects the checker to notice')
  .option('--at-once <n>', 'how many rounds run side by side', number, 3)
  .action(async (names: string[], { atOnce }) => {
    if (!(await removeSafeguards(names, atOnce, console.log))) process.exitCode = 1;
  });

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
await program.parseAsync();
