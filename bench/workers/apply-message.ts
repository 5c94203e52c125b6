import type pg from 'pg';
import { decide, type StoredEvent } from './by-hand.js';

const SQL = {
  load: 'select state from instances where id = $1 for update',
  save: 'insert into instances (id, state) values ($1, $2) on conflict (id) do update set state = excluded.state',
  send: 'insert into outbox (saga_id, type, data) values ($1, $2, $3)',
  set: "insert into deadlines (saga_id, due_at) values ($1, now() + interval '1 hour')",
  cancel: 'delete from deadlines where saga_id = $1',
  record: 'insert into history (seq, saga_id, type, state) values ($1, $2, $3, $4)',
};

/** One event in one transaction. Its history row, keyed by the event, is also the mark that it was consumed. */
export async function applyMessage(client: pg.ClientBase, event: StoredEvent): Promise<void> {
  const run = (name: keyof typeof SQL, ...values: unknown[]): Promise<pg.QueryResult> =>
    client.query({ name, text: SQL[name], values });
  const id = event.data.transferId;
  await client.query('begin');
  const { rows } = await run('load', id);
  const { state, command, deadline } = decide(rows[0]?.state, event);
  await run('save', id, state);
  if (command) await run('send', id, command.type, command.data);
  if (deadline) await run(deadline, id);
  await run('record', event.seq, id, event.type, state);
  await client.query('commit');
}
