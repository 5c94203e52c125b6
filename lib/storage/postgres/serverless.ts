import type { ServerlessOperations } from '../port/serverless.js';
import type { Implementation } from './sql.js';

export const serverlessOperations: Implementation<ServerlessOperations> = {
  holdSlot: (sql, request) => sql.call('hold_slot', request),
  async passSlot(sql, worker) {
    await sql.run('select {{pass_slot}}($1::text)', [worker]);
  },

  wakeCommands: (sql, request) => sql.claim('wake_commands', request),
  findWoken: (sql, sagaTypes, types, limit) => sql.call('find_woken', { sagaTypes, types, limit }),
  async cancelWakes(sql, wakes) {
    await sql.run(
      `update {{outbox}} set due_at = {{clock}}() where seq = any (array(
         select o.seq from jsonb_to_recordset($1::text::jsonb) w (seq bigint, until bigint)
         join {{outbox}} o on o.seq = w.seq and o.due_at = o.woken_until and {{to_ms}}(o.woken_until) = w.until
         for no key update of o skip locked))`,
      [JSON.stringify(wakes.map(({ seq, until }) => ({ seq, until })))],
    );
  },
  claimNextCommands: (sql, request) => sql.claim('claim_next_commands', request),

  async keepSettings(sql, source, json) {
    await sql.run(
      `insert into {{kept_settings}} (source, body)
       select $1::text, $2::text where not exists (select from {{kept_settings}} where source = $1::text and body = $2::text)
       on conflict (source) do update set body = excluded.body`,
      [source, json],
    );
  },
  readKeptSettings: (sql, source) =>
    sql.value('select to_json(body) from {{kept_settings}} where source = $1::text', [source]),
};
