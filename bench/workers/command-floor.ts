import pg from 'pg';
import { serve } from '../harness/serve.js';
import { BOOK, type Transfer } from '../workload.js';
import { BY_INDEX, type HandJob } from './by-hand.js';

export interface FloorJob extends HandJob {
  readonly isPrepared: boolean;
}

const READ = 'select seq, type, data from outbox where shard = $1 and seq > $2 order by seq limit 500';
const SETTLE = `
  with removed as (delete from outbox where shard = $1 and seq = $2)
  insert into replies (type, data) values ($3, $4)`;

/** The least that a command which writes can cost: a transaction of its own. No sagas, claims or order. */
async function drain(client: pg.Client, shard: number, isPrepared: boolean): Promise<void> {
  const run = (name: string, text: string, values: unknown[]): Promise<unknown> =>
    client.query({ ...(isPrepared && { name }), text, values });
  for (let after = 0; ; ) {
    const { rows } = await client.query<{ seq: number; type: string; data: Transfer }>({
      name: 'read',
      text: READ,
      values: [shard, after],
    });
    if (rows.length === 0) return;
    for (const { seq, type, data } of rows) {
      const { transferId, cents } = data;
      await client.query('begin');
      await run('book', BOOK, [transferId, type, cents]);
      await run('settle', SETTLE, [shard, seq, `${type}ed`, { transferId }]);
      await client.query('commit');
      after = seq;
    }
  }
}

let clients: pg.Client[];
let isPrepared: boolean;

serve({
  async load({ url, shards, ...job }: FloorJob): Promise<void> {
    isPrepared = job.isPrepared;
    clients = Array.from({ length: shards }, () => new pg.Client({ connectionString: url, options: BY_INDEX }));
    await Promise.all(clients.map((client) => client.connect()));
  },
  go: () => Promise.all(clients.map((client, shard) => drain(client, shard, isPrepared))),
});
