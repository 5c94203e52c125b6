// The Data API calls that a burst of transfers takes, from its first message to the end of its last transfer.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command, Option } from 'commander';
import type { SagalineProps } from '../../cdk/index.js';
import type { Call } from '../../test/support/aws/service.js';
import { bank, type Replies } from '../workers/bank.js';
import { BOOK, batches, bookedOnce, EVENT_TYPES, LEDGER, range, transferAt } from '../workload.js';
import { deploy } from './deploy.js';

const TRANSFERS = 300;
const TARGETS: Record<Replies, number> = { write: 9, only: 2 };
/** SQS's limit. */
const BATCH = 10;

function kindOf({ action, input: { sql } }: Call): string {
  if (!sql) return action.replace('rds-data:', '');
  if (sql.startsWith(BOOK.slice(0, BOOK.indexOf('$') - 1))) return "the handler's write";
  if (sql.includes('reset all')) return 'reset and time limits';
  const names = [...sql.matchAll(/"sagaline_(\w+)"/g)].map(([, name]) => name);
  return names.find((name) => name !== 'split_result') ?? 'other';
}

async function measure(outdir: string, replies: Replies, mode: SagalineProps['mode']): Promise<void> {
  const entry = `bench/aws/replies-${replies}.app.ts`;
  const { rehearsal, db, untilEnded, close } = await deploy(outdir, { app: bank({ replies }), entry, mode });
  try {
    await db.query(LEDGER);
    await rehearsal.migrate();
    const counts = new Map<string, number>();
    rehearsal.intercept = (call, answer) => {
      const name = `${/^Sagas(\w+?)Function/.exec(call.caller)?.[1] ?? call.caller}: ${kindOf(call)}`;
      if (call.action.startsWith('rds-data:')) counts.set(name, (counts.get(name) ?? 0) + 1);
      return answer();
    };
    for (const batch of batches(range(TRANSFERS, transferAt), BATCH)) {
      const Entries = batch.map((data) => ({
        Id: data.transferId,
        MessageBody: JSON.stringify({ type: 'TransferRequested', data }),
      }));
      await rehearsal.aws.sqs.call('SendMessageBatch', { QueueUrl: rehearsal.queueUrl('IngressQueue'), Entries });
    }
    const startedAt = performance.now();
    rehearsal.startTriggers();
    await untilEnded(TRANSFERS);
    rehearsal.intercept = undefined;
    const seconds = Math.round((performance.now() - startedAt) / 1000);

    const endState = {
      ...bookedOnce(replies === 'write' ? TRANSFERS : 0),
      "select count(*) from saga_instances where state::jsonb->>'step' = 'done'": TRANSFERS,
      'select count(*) from sagaline_outbox': 0,
      'select count(*) from sagaline_history': EVENT_TYPES.length * TRANSFERS,
    };
    for (const [sql, expected] of Object.entries(endState)) {
      const found = Number((await db.query(sql)).rows[0].count);
      if (found !== expected) throw new Error(`"${sql}" gave ${found}, not ${expected}.`);
    }

    const each = [...counts.values()].reduce((sum, calls) => sum + calls) / TRANSFERS;
    const verdict = `at most ${TARGETS[replies]}: ${each <= TARGETS[replies] ? 'met' : 'missed'}`;
    console.log(
      `\n${replies}, ${mode}: ${each.toFixed(2)} calls a transfer (${verdict}). For all ${TRANSFERS}, in ${seconds} s:`,
    );
    for (const name of [...counts.keys()].sort()) console.log(`${counts.get(name)}`.padStart(6), name);
  } finally {
    await close();
  }
}

const program = new Command('npm run bench:aws -- burst')
  .addArgument(new Argument('[replies]', 'whether commands write, or only reply').choices(Object.keys(TARGETS)))
  .addOption(new Option('--mode <mode>').choices(['polling', 'on-demand']).default('polling'))
  .parse(process.argv.slice(3), { from: 'user' });
const home = mkdtempSync(join(tmpdir(), 'sagaline-bench-aws-'));
try {
  for (const replies of program.args.length > 0 ? program.args : Object.keys(TARGETS))
    await measure(join(home, replies), replies as Replies, program.opts().mode);
} finally {
  rmSync(home, { recursive: true });
}
