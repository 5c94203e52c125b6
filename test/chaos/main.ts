import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { DIALECTS } from './dialect.js';
import { DEFAULTS, type Outcome, playRound } from './round.js';
import { timeTakeovers } from './takeover.js';

function number(text: string): number {
  if (Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Give a number, 0 or more.');
}

function finish({ violations, ...outcome }: Outcome, more?: object): void {
  const rules = {};
  for (const { rule } of violations) rules[rule] = (rules[rule] ?? 0) + 1;
  console.log(JSON.stringify({ ...outcome, ...more, violations: rules }, null, 2));
  for (const rule of Object.keys(rules))
    for (const { text } of violations.filter((each) => each.rule === rule).slice(0, 5))
      console.error(`${rule}: ${text}`);
  if (violations.length === 0) return;
  console.error(`The round failed. Its seed was ${outcome.seed}.`);
  process.exitCode = 1;
}

const program = new Command('npm run chaos --').description(
  'Tests the guarantees under faults, on a server of its own.',
);
const withCommon = (command: Command): Command =>
  command
    .option('--seed <n>', 'decides the workload and the faults', number, randomInt(2 ** 31))
    .addOption(new Option('--dialect <name>').choices(Object.keys(DIALECTS)).default(DEFAULTS.dialect));

withCommon(program.command('round', { isDefault: true }))
  .description('load and faults, then the checker')
  .option('--events <n>', 'go on until this many events', number, DEFAULTS.events)
  .option('--faults <n>', 'and this many faults', number, DEFAULTS.faults)
  .option('--rate <n>', 'events each second', number, DEFAULTS.rate)
  .option('--lively <share>', 'of instances that send commands, set deadlines and fail', number, DEFAULTS.lively)
  .option('--fault-interval <ms>', 'the mean time between faults', number, DEFAULTS.faultInterval)
  .option('--call-faults <chance>', 'that a call to the database meets a fault', number, DEFAULTS.callFaults)
  .option('--takeovers <n>', 'first time this many takeovers from a killed worker', number, 0)
  .action(async ({ takeovers, ...flags }) => {
    console.error(`Seed ${flags.seed}`);
    let takeoverMs: number[];
    const outcome = await playRound({
      ...DEFAULTS,
      ...flags,
      onProgress: console.error,
      async prelude(scene) {
        takeoverMs = await timeTakeovers(scene, takeovers);
      },
    });
    finish(outcome, { takeoverMs });
  });

await program.parseAsync();
