import type { Database } from '../harness/dialect.js';
import type { Sample } from '../harness/sample.js';
import { expectCounts, type Trial } from '../harness/trial.js';
import type { FloorJob } from '../workers/command-floor.js';
import { batches, bookedOnce, EVENT_TYPES, LEDGER, range, transferAt } from '../workload.js';

const CONNECTIONS = 4;

const TABLES = `${LEDGER};
  create table outbox (shard integer, seq integer, type text not null, data json not null, primary key (shard, seq));
  create table replies (seq serial primary key, type text not null, data json not null)`;

const SETTLE_ON_MARIADB = `
  create procedure settle(of_shard integer, of_seq integer, reply_type text, reply text) begin
    delete from outbox where shard = of_shard and seq = of_seq;
    insert into replies (type, data) values (reply_type, reply);
  end`;

export interface FloorOptions {
  readonly transfers: number;
  readonly isDelayed?: boolean;
  readonly isMariadb?: boolean;
  /** On MariaDB the statements always are. */
  readonly isPrepared?: boolean;
}

async function fill(database: Database, { transfers, isMariadb }: FloorOptions): Promise<void> {
  await database.query(isMariadb ? TABLES.replaceAll(' json ', ' text ') : TABLES);
  if (isMariadb) await database.query(SETTLE_ON_MARIADB);
  const commands = range(2 * transfers, (index) => {
    const type = index < transfers ? 'Debit' : 'Credit';
    return `(${index % CONNECTIONS}, ${index + 1}, '${type}', '${JSON.stringify(transferAt(index % transfers))}')`;
  });
  for (const rows of batches(commands)) await database.query(`insert into outbox values ${rows}`);
}

/** Runs both commands of each transfer, and counts its three events as done. */
export async function runCommandFloor(trial: Trial, options: FloorOptions): Promise<Sample> {
  const { transfers, isDelayed, isMariadb, isPrepared = false } = options;
  const database = await trial.database(`commands of ${transfers}`, (empty) => fill(empty, options));
  const job: FloorJob = { url: await trial.reach(database, isDelayed), shards: CONNECTIONS, isPrepared };
  const worker = await trial.worker(`workers/command-floor${isMariadb ? '-mariadb' : ''}.ts`, job);
  const sample = await trial.time([worker], EVENT_TYPES.length * transfers);
  await expectCounts(database, {
    ...bookedOnce(transfers),
    'select count(*) from outbox': 0,
    'select count(*) from replies': 2 * transfers,
  });
  return sample;
}
