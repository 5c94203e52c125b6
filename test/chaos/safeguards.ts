// Shows that the checker bites: each safeguard is cut out of a throwaway copy, and a round must then fail.
import { execFile } from 'node:child_process';
import { cp, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { FaultName } from './faults.js';
import type { Rule } from './verdict.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const SEEDS = [1, 2, 3];
const FLAGS = {
  events: 1000,
  faults: 8,
  rate: 100,
  lively: 1,
  trips: 0,
  quick: 0,
  'call-faults': 0,
  'lease-timeout': 2000,
};
/** Nothing fails, so no operator acts. An action can refuse a page read before it, and would hide the cut. */
const QUIET = { lively: 0 };
/** For faults that bring their own instances. */
const SHORT = { ...QUIET, rate: 20, events: 100, faults: 1 };
/** Every instance sends legs, slowly enough for the limited groups to keep up. */
const TRIPS = { trips: 1, rate: 30, events: 400, faults: 1 };
/** For faults that bring their own legs. */
const GROUP_FAULTS = { ...SHORT, trips: 1, faults: 3 };
/** Erasure and trimming come with the app that has trips. */
const REWINDS = { ...SHORT, trips: 1, faults: 4 };
/** Nothing but quick commands. */
const QUICK = { ...QUIET, quick: 0.8, rate: 40, events: 300, faults: 1 };
const run = promisify(execFile);

interface Safeguard {
  readonly cuts: readonly (readonly [file: string, text: string, replacement: string])[];
  /** The faults that it guards against. */
  readonly faults: readonly FaultName[];
  readonly flags?: Partial<typeof FLAGS> & { readonly 'only-calls'?: string };
  /** A round that fails for any other reason does not count. */
  readonly breaks: readonly Rule[];
}

const sql = (name: string): string => `sql/postgres/functions/${name}.sql`;
const PARTITION_GUARD = `p.owner = args->>'worker' and p.revision = g.revision`;
const HARMLESS: FaultName[] = ['producer repeats itself'];
const COMMAND_ORDER: Safeguard['cuts'] = [
  [sql('add_commands'), '::boolean then moment end', '::boolean then moment else moment end'],
  [sql('claim_commands'), 'if head <> command.seq then', 'if false then'],
];

export const SAFEGUARDS: Record<string, Safeguard> = {
  'lease-fence': {
    cuts: [
      [sql('commit_page'), PARTITION_GUARD, `(p.owner is distinct from args->>'worker' or p.revision = g.revision)`],
    ],
    faults: ['worker frozen in a saga handler'],
    flags: { ...QUIET, faults: 2 },
    breaks: ['exactly-once'],
  },
  'checkpoint-check': {
    cuts: [[sql('commit_page'), PARTITION_GUARD, `p.owner = args->>'worker'`]],
    faults: HARMLESS,
    // A late commit that saves an instance meets the version check. With few events, many only move a checkpoint back.
    flags: { ...QUIET, rate: 20, events: 400, 'call-faults': 2, 'only-calls': 'commit_page' },
    breaks: ['exactly-once'],
  },
  'version-check': {
    cuts: [[sql('save_instances'), ' and i.version = g.version', '']],
    faults: ['connections delayed'],
    breaks: ['lost-update'],
  },
  'post-commit-numbering': {
    cuts: [
      [sql('number_events'), 'old_head + row_number() over (order by seq)', 'seq'],
      [
        sql('number_events'),
        'head = old_head + numbered',
        'head = (select max(position) from {{positions}} where topic = each_topic)',
      ],
    ],
    faults: ['producer stays open'],
    breaks: ['exactly-once'],
  },
  'outbox-removal': {
    cuts: [
      [
        'lib/runtime/commands/command-work.ts',
        'await tx.settleCommand(this.#command, generation, this.#settlement, true)',
        'await this.#engine.storage.settleCommand(this.#command, generation, this.#settlement)',
      ],
    ],
    faults: ['connections cut', 'worker killed'],
    flags: { 'call-faults': 4 },
    breaks: ['command-once'],
  },
  'command-claim': {
    cuts: [[sql('settle_command'), 'if command.seq is null then', `if command.seq is null and outcome <> 'done' then`]],
    faults: ['worker frozen in a command handler'],
    flags: { faults: 2 },
    breaks: ['command-once'],
  },
  'together-claim': {
    cuts: [
      [
        sql('settle_together'),
        'from unnest(places) p (place)',
        `from generate_series(1, jsonb_array_length(args->'commands')) p (place)`,
      ],
    ],
    faults: ['worker frozen in a command handler'],
    flags: { ...QUICK, faults: 2 },
    breaks: ['command-once'],
  },
  'together-refusal': {
    cuts: [
      [
        'lib/runtime/commands/settlements.ts',
        'return [];',
        'return batch.map(({ answer }) => answer(Promise.reject(error)));',
      ],
    ],
    faults: HARMLESS,
    flags: { ...QUICK, rate: 200, events: 1500 },
    breaks: ['blame'],
  },
  'reply-order': {
    cuts: COMMAND_ORDER,
    faults: HARMLESS,
    flags: QUICK,
    breaks: ['command-order'],
  },
  'command-order': {
    cuts: COMMAND_ORDER,
    faults: HARMLESS,
    breaks: ['command-order'],
  },
  'deadline-barrier': {
    cuts: [
      [
        'lib/delivery/deadline-order.ts',
        `if (!facts.barrier || !hasReached(facts.checkpoints, facts.barrier.heads)) return 'barrier';`,
        '',
      ],
    ],
    faults: ['worker frozen', 'worker killed'],
    breaks: ['deadline-overtakes'],
  },
  'deadline-waits-for-commands': {
    cuts: [['lib/delivery/deadline-order.ts', `if (facts.hasCommands) return 'commands';`, '']],
    faults: ['worker frozen', 'connections delayed'],
    breaks: ['deadline-overtakes'],
  },
  'database-clock': {
    cuts: [
      [
        'lib/delivery/call.ts',
        'return now + toMilliseconds(when)',
        'return Math.min(now, Date.now()) + toMilliseconds(when)',
      ],
    ],
    faults: HARMLESS,
    breaks: ['deadline-early'],
  },
  'pause-check': {
    cuts: [
      [
        sql('commit_page'),
        'elsif consumer.paused or consumer.halt is not null then',
        'elsif consumer.halt is not null then',
      ],
      [sql('commit_page'), 'elsif consumer.epoch <>', 'elsif not consumer.paused and consumer.epoch <>'],
    ],
    faults: ['operator pauses', 'connections delayed'],
    breaks: ['pause'],
  },
  'hold-for-start': {
    cuts: [['lib/delivery/fate.ts', `holdFor: startTimeout }`, 'holdFor: 0 }']],
    faults: HARMLESS,
    breaks: ['true-reason'],
  },
  'hold-for-restart': {
    cuts: [['lib/delivery/fate.ts', '{ outcome, holdFor: 0 }', '{ outcome }']],
    faults: HARMLESS,
    flags: { rate: 300, events: 3000 },
    breaks: ['order'],
  },
  'redeliver-check': {
    cuts: [
      [
        'lib/control/operations/redeliver.ts',
        `['skipped', 'filtered',`,
        `['applied', 'waiting', 'held', 'skipped', 'filtered',`,
      ],
    ],
    faults: ['operator redelivers'],
    flags: { faults: 20 },
    breaks: ['exactly-once'],
  },
  'erased-step-kept': {
    cuts: [['lib/storage/postgres/erasure.ts', `from removed where topic = 'event-store'`, 'from removed where false']],
    faults: ['rewind past erased history'],
    // The frozen worker's lease must outlast the erasures and the deploy.
    flags: { ...REWINDS, faults: 2, 'lease-timeout': 15_000 },
    breaks: ['exactly-once'],
  },
  'trimmed-step-kept': {
    cuts: [[sql('rewrite_steps'), 'delta = null, detail =', 'position = null, delta = null, detail =']],
    faults: ['rewind past erased history'],
    flags: REWINDS,
    breaks: ['exactly-once'],
  },
  'commit-before-reply': {
    cuts: [
      ['lib/storage/postgres/sql.ts', 'this.#commitsFirst = commitsFirst;', 'this.#commitsFirst = false;'],
      // This would end the backend that holds the locks, a lease later.
      [sql('end_frozen'), 'continue when not is_frozen;', 'continue;'],
    ],
    faults: ['link silent in a large reply'],
    flags: SHORT,
    breaks: ['takeover'],
  },
  'hold-for-claim': {
    cuts: [['lib/delivery/holds.ts', 'return !work && hasReached(', 'return hasReached(']],
    faults: ['message claims a key late'],
    flags: { ...SHORT, faults: 3 },
    breaks: ['true-reason'],
  },
  'refusal-search': {
    cuts: [['lib/runtime/pages/write-page.ts', 'if (changes.length < 2) return', 'if (changes.length > 0) return']],
    faults: ['database refuses a row'],
    flags: QUIET,
    breaks: ['blame'],
  },
  'command-alone': {
    cuts: [['lib/runtime/commands/run-command.ts', 'runIsolated(() => this.#isolated(), stopped)', 'this.#isolated()']],
    faults: ['command kills its worker'],
    flags: { ...SHORT, faults: 3 },
    breaks: ['blame'],
  },
  'stall-report': {
    cuts: [['lib/control/operations/health.ts', 'if (stall) {', 'if (false) {']],
    faults: ['instances locked'],
    flags: SHORT,
    breaks: ['progress'],
  },
  'lane-order': {
    cuts: [
      [sql('claim_commands'), 'if head <> command.seq then', 'if head <> command.seq and command.lane is null then'],
    ],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['lane-order'],
  },
  'newest-undo-first': {
    cuts: [[sql('take_commands'), 'order by saga_id desc, seq desc loop', 'order by saga_id, seq loop']],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['lane-order'],
  },
  'undo-in-lane': {
    cuts: [[sql('take_commands'), 'moment, undo.lane, undo.undo_key', 'moment, undo.id, undo.undo_key']],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['undo-order'],
  },
  'refusal-drops-undo': {
    cuts: [[sql('discard_command'), 'perform {{discard_command}}(undo);', 'null;']],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['undo-order'],
  },
  'begun-is-awaited': {
    cuts: [[sql('fate_of_taken'), `then 'awaited'`, `then 'withdrawn'`]],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['compensation'],
  },
  'success-is-undone': {
    cuts: [[sql('take_commands'), `else 'undone' end`, `else 'refused' end`]],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['compensation'],
  },
  'claims-counted': {
    cuts: [['lib/delivery/groups.ts', 'settings.maxInFlight - running', 'settings.maxInFlight']],
    faults: ['operator pauses a group'],
    flags: GROUP_FAULTS,
    breaks: ['max-in-flight'],
  },
  'starts-counted': {
    cuts: [[sql('claim_in_group'), '+ starts * ', '+ 0 * ']],
    faults: ['operator pauses a group'],
    flags: GROUP_FAULTS,
    breaks: ['rate'],
  },
  'group-pause-check': {
    cuts: [['lib/delivery/groups.ts', `if (paused) return wait('paused');`, '']],
    faults: ['operator pauses a group'],
    flags: GROUP_FAULTS,
    breaks: ['group-pause'],
  },
  'asked-delay': {
    cuts: [['lib/delivery/failure.ts', 'Math.max(delay, MIN_POSTPONEMENT)', 'MIN_POSTPONEMENT']],
    faults: HARMLESS,
    flags: TRIPS,
    breaks: ['retry-after'],
  },
  'one-probe': {
    cuts: [['lib/delivery/groups.ts', `if (isProbe && running > 0) return wait('breaker-open');`, '']],
    faults: ['provider goes down'],
    flags: GROUP_FAULTS,
    breaks: ['breaker'],
  },
  'breaker-spares-attempts': {
    cuts: [['lib/delivery/breaker.ts', '< settings.maxWait', '< 0']],
    faults: ['provider goes down'],
    flags: GROUP_FAULTS,
    breaks: ['breaker'],
  },
  'recurrence-revision': {
    cuts: [['lib/storage/postgres/recurrences.ts', 'and revision = ', 'and 0 < ']],
    faults: HARMLESS,
    flags: GROUP_FAULTS,
    breaks: ['occurrence-once'],
  },
};

/** Gives the text of `file` without the safeguard. It throws if the code has changed under the cut. */
export async function cut(root: string, [file, text, replacement]: Safeguard['cuts'][number]): Promise<string> {
  const parts = (await readFile(join(root, file), 'utf8')).split(text);
  if (parts.length !== 2) throw new Error(`${file} has ${JSON.stringify(text)} ${parts.length - 1} times, not once.`);
  return parts.join(replacement);
}

async function copyCode(): Promise<string> {
  const cwd = await mkdtemp(join(tmpdir(), 'sagaline-safeguard-'));
  for (const path of ['lib', 'sql', 'scripts', 'test', 'package.json', 'tsconfig.json'])
    await cp(join(ROOT, path), join(cwd, path), { recursive: true });
  await symlink(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  return cwd;
}

/** Gives what the checker found, if it found what it should. It leaves the copy in `cwd` as it was. */
async function playWithout(name: string, cwd: string): Promise<string | undefined> {
  const { cuts, faults, flags, breaks } = SAFEGUARDS[name];
  const whole = await Promise.all(cuts.map(([file]) => readFile(join(cwd, file))));
  try {
    for (const each of cuts) await writeFile(join(cwd, each[0]), await cut(cwd, each));

    for (const seed of SEEDS) {
      const options = Object.entries({ seed, ...FLAGS, ...flags }).map(([flag, value]) => `--${flag}=${value}`);
      const args = ['run', '--silent', 'chaos', '--', ...options, '--until', ...breaks, '--only', ...faults];
      const { stdout, stderr } = await run('npm', args, { cwd }).catch((failed) => failed);
      if (!stdout) throw new Error(`The round did not finish:\n${stderr}`);
      const { violations } = JSON.parse(stdout);
      if (breaks.some((rule) => rule in violations)) return `seed ${seed}, ${JSON.stringify(violations)}`;
      console.error(`  ${name}, seed ${seed}: only ${JSON.stringify(violations)}`);
    }
    return undefined;
  } finally {
    for (const [index, [file]] of cuts.entries()) await writeFile(join(cwd, file), whole[index]);
  }
}

/** Gives whether the checker noticed each removal. With no names, it tries them all. */
export async function removeSafeguards(
  names: readonly string[],
  atOnce: number,
  log: (line: string) => void,
): Promise<boolean> {
  const known = Object.keys(SAFEGUARDS);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no safeguard "${unknown}". Choose from: ${known.join(', ')}.`);
  let isAllNoticed = true;
  const left = (names.length > 0 ? names : known).values();
  async function playRest(): Promise<void> {
    // One copy for many rounds, since tsx keeps what it has compiled by path.
    const cwd = await copyCode();
    for (const name of left) {
      const startedAt = Date.now();
      const found = await playWithout(name, cwd).catch((error) => void log(`${name}: ${error.message}`));
      log(
        `${name}: ${found ? `noticed (${found})` : 'NOT NOTICED'} after ${Math.round((Date.now() - startedAt) / 1000)} s`,
      );
      isAllNoticed &&= found !== undefined;
    }
    await rm(cwd, { recursive: true });
  }
  await Promise.all(Array.from({ length: Math.max(1, atOnce) }, playRest));
  return isAllNoticed;
}
