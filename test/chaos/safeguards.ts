// Shows that the checker bites: each safeguard is cut out of a throwaway copy, and a round must then fail.
import { execFile } from 'node:child_process';
import { cp, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Rule } from './checker.js';
import type { FaultName } from './faults.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const SEEDS = [1, 2, 3, 4];
const LIVELY = { events: 1200, faults: 12, rate: 100, lively: 1 };
/** Enough load for a worker to be in the middle of a page when it is struck. */
const QUIET = { events: 15_000, faults: 25, rate: 1000, lively: 0 };
const run = promisify(execFile);

interface Safeguard {
  readonly cuts: readonly (readonly [file: string, text: string, replacement: string])[];
  /** The faults that it guards against. */
  readonly faults: readonly FaultName[];
  readonly callFaults?: number;
  /** Nothing fails, so no operator acts. An action refuses every page read before it, and would hide the cut. */
  readonly isQuiet?: boolean;
  /** A round that fails for any other reason does not count. */
  readonly breaks: readonly Rule[];
}

const sql = (name: string): string => `sql/postgres/functions/${name}.sql`;
const PARTITION_GUARD = `p.owner = args->>'worker' and p.revision = g.revision`;
const HARMLESS: FaultName[] = ['producer repeats itself'];

export const SAFEGUARDS: Record<string, Safeguard> = {
  'lease-fence': {
    cuts: [
      [sql('commit_page'), PARTITION_GUARD, `(p.owner is distinct from args->>'worker' or p.revision = g.revision)`],
    ],
    faults: ['worker frozen'],
    isQuiet: true,
    breaks: ['exactly-once'],
  },
  'checkpoint-check': {
    cuts: [[sql('commit_page'), PARTITION_GUARD, `p.owner = args->>'worker'`]],
    faults: ['connections stalled, then cut'],
    callFaults: 4,
    isQuiet: true,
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
    cuts: [['lib/runtime/command-work.ts', 'await (tx ?? storage).settleCommand(', 'await storage.settleCommand(']],
    faults: ['connections cut', 'worker killed'],
    callFaults: 4,
    breaks: ['command-once'],
  },
  'command-claim': {
    cuts: [[sql('settle_command'), 'if command.seq is null then', `if command.seq is null and outcome <> 'done' then`]],
    faults: ['worker frozen'],
    callFaults: 2,
    breaks: ['command-once'],
  },
  'command-order': {
    cuts: [
      [sql('commit_page'), `4)::boolean then moment end`, `4)::boolean then moment else moment end`],
      [sql('claim_commands'), '\n    if found then', '\n    if false then'],
    ],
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
    faults: ['worker killed'],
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
};

/** Gives the text of `file` without the safeguard. It throws if the code has changed under the cut. */
export async function cut(root: string, [file, text, replacement]: Safeguard['cuts'][number]): Promise<string> {
  const parts = (await readFile(join(root, file), 'utf8')).split(text);
  if (parts.length !== 2) throw new Error(`${file} has ${JSON.stringify(text)} ${parts.length - 1} times, not once.`);
  return parts.join(replacement);
}

/** Gives what the checker found, if it found what it should. */
async function playWithout({ cuts, faults, callFaults = 0, isQuiet, breaks }: Safeguard): Promise<string | undefined> {
  const cwd = await mkdtemp(join(tmpdir(), 'sagaline-safeguard-'));
  try {
    for (const path of ['lib', 'sql', 'scripts', 'test', 'package.json', 'tsconfig.json'])
      await cp(join(ROOT, path), join(cwd, path), { recursive: true });
    await symlink(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
    for (const each of cuts) await writeFile(join(cwd, each[0]), await cut(cwd, each));

    for (const seed of SEEDS) {
      const flags = Object.entries({
        seed,
        ...(isQuiet ? QUIET : LIVELY),
        'call-faults': callFaults,
      });
      const args = [
        'run',
        '--silent',
        'chaos',
        '--',
        ...flags.map(([name, value]) => `--${name}=${value}`),
        '--only',
        ...faults,
      ];
      const { stdout, stderr } = await run('npm', args, { cwd }).catch((failed) => failed);
      if (!stdout) throw new Error(`The round did not finish:\n${stderr}`);
      const { violations } = JSON.parse(stdout);
      console.error(`  seed ${seed}: ${JSON.stringify(violations)}`);
      if (breaks.some((rule) => rule in violations)) return `seed ${seed}, ${JSON.stringify(violations)}`;
    }
    return undefined;
  } finally {
    await rm(cwd, { recursive: true });
  }
}

/** Gives whether the checker noticed each removal. With no names, it tries them all. */
export async function removeSafeguards(names: readonly string[], log: (line: string) => void): Promise<boolean> {
  const known = Object.keys(SAFEGUARDS);
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`There is no safeguard "${unknown}". Choose from: ${known.join(', ')}.`);
  let isAllNoticed = true;
  for (const name of names.length > 0 ? names : known) {
    const found = await playWithout(SAFEGUARDS[name]);
    log(`${name}: ${found ? `noticed (${found})` : 'NOT NOTICED'}`);
    isAllNoticed &&= found !== undefined;
  }
  return isAllNoticed;
}
