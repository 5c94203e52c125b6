import mysql, { type Connection, type RowDataPacket } from 'mysql2/promise';
import { serve } from '../harness/serve.js';
import { BOOK_ON_MYSQL, type Transfer } from '../workload.js';
import type { HandJob } from './by-hand.js';

const READ = 'select seq, type, data from outbox where shard = ? and seq > ? order by seq limit 500';

/** The transaction of command-floor.ts. MariaDB cannot write two tables in one statement, so a procedure does. */
async function drain(connection: Connection, shard: number): Promise<void> {
  for (let after = 0; ; ) {
    const [rows] = await connection.execute<RowDataPacket[]>(READ, [shard, after]);
    if (rows.length === 0) return;
    for (const { seq, type, data } of rows) {
      const { transferId, cents }: Transfer = JSON.parse(data);
      await connection.query('begin');
      await connection.execute(BOOK_ON_MYSQL, [transferId, type, cents]);
      await connection.execute('call settle(?, ?, ?, ?)', [shard, seq, `${type}ed`, JSON.stringify({ transferId })]);
      await connection.query('commit');
      after = seq;
    }
  }
}

let connections: Connection[];

serve({
  async load({ url, shards }: HandJob): Promise<void> {
    connections = await Promise.all(
      Array.from({ length: shards }, () => mysql.createConnection({ uri: url, trace: false })),
    );
  },
  go: () => Promise.all(connections.map(drain)),
});
