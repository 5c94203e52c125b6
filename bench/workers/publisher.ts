import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { connect, defineApp } from 'sagaline';
import { serve } from '../harness/serve.js';
import { range, type Transfer, transferAt } from '../workload.js';
import { Audited, topics } from './bank.js';

const CONNECTIONS = 8;

export interface PublisherJob {
  readonly url: string;
  readonly events: number;
  /** Runs this statement for each event, in place of Sagaline's `publish`. */
  readonly insert?: pg.QueryConfig | undefined;
}

let transfers: Transfer[];
let store: (data: Transfer) => Promise<unknown>;

serve({
  async load({ url, events, insert }: PublisherJob): Promise<void> {
    transfers = [...range(events, transferAt)];
    const pool = new pg.Pool({ connectionString: url, max: CONNECTIONS });
    for (const client of await Promise.all(range(CONNECTIONS, () => pool.connect()))) client.release();
    if (insert) {
      store = (data) => pool.query(insert, [randomUUID(), Audited.type, data]);
    } else {
      const producer = await connect(defineApp({ name: 'bank', topics }), { database: pool });
      store = (data) => producer.publish(Audited(data));
    }
  },
  async go(): Promise<void> {
    const shared = transfers.values();
    await Promise.all(
      range(CONNECTIONS, async () => {
        for (const data of shared) await store(data);
      }),
    );
  },
});
