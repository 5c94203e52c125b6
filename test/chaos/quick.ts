// Plain, quick commands, which are most of a busy app's work. Each publishes a reply, and some write to the ledger too.
import * as z from 'zod';
import { command, handle, NonRetryableError } from '../../lib/index.js';
import { QUICK_OPS, REFUSED, REPLY_MARK } from './record.js';
import { traps } from './traps.js';

export const Quick = command('Quick', z.object({ way: z.string() }));

/** What an event with a quick op carries. Its commands and their replies must carry it on. */
export function metadataOf(eventId: string) {
  const tenant = Buffer.from(eventId).toString('hex').padStart(32, '0').slice(-32);
  return { tenant, traceparent: `00-${tenant}-${'1'.repeat(16)}-01` };
}

/** Whether a command or a reply has the metadata of the event that its id begins with. */
export function hasOwnMetadata(id: string, { tenant, traceparent }: Record<string, string>): boolean {
  const expected = metadataOf(id.split('/')[0]).tenant;
  return tenant === expected && traceparent?.split('-')[1] === expected;
}

export function sendQuick(ctx, op: string): void {
  for (const [nth, way] of Object.entries<string>(QUICK_OPS[op]))
    ctx.send(Quick({ way }, { id: `${ctx.message.id}/${nth}` }));
}

type Book = (ctx, db?) => Promise<unknown>;

/** Books twice, each time in a transaction of its own on `ctx.pool`. Only the first may stay. */
async function bookInSavepoints(ctx, book: Book): Promise<void> {
  const client = await ctx.pool.connect();
  try {
    for (const end of ['commit', 'rollback']) {
      await client.query('begin');
      await book(ctx, client);
      await client.query(end);
    }
  } finally {
    client.release();
  }
}

export function quickHandler(replyOf: (sagaType: string) => (data, options) => unknown, book: Book, hasPool: boolean) {
  return handle(Quick, async ({ way }, ctx) => {
    const { commandId, saga } = ctx;
    const reply = (id: string, op = 'reply') => ctx.publish(replyOf(saga.type)({ id: saga.id, op, delay: 0 }, { id }));
    traps.get('command')?.();
    if (!hasOwnMetadata(commandId, ctx.metadata)) throw new NonRetryableError('It lacks the metadata of its event');

    // Random, so that the topic does not hide a double. A trigger books it, since its handler writes nothing.
    if (way === 'replies') await reply(`${commandId}${REPLY_MARK}${Math.random().toString(36).slice(2, 8)}`);
    else if (way === 'clashes') for (const op of ['reply', 'none']) await reply(`${commandId}/${REFUSED}`, op);
    else if (way === 'unstorable') await reply(`${commandId}/reply`, REFUSED);
    else {
      await (way === 'pooled' && hasPool ? bookInSavepoints(ctx, book) : book(ctx));
      await reply(`${commandId}/reply`);
    }
  });
}
