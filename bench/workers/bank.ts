import { setTimeout as sleep } from 'node:timers/promises';
import { type App, type CommandContext, command, type DeadlineLease, defineApp, event, handle, saga } from 'sagaline';
import * as z from 'zod';
import { BOOK, BOOK_ON_MYSQL } from '../workload.js';

const Transfer = z.object({ transferId: z.string(), from: z.string(), to: z.string(), cents: z.int() });
const Reply = Transfer.pick({ transferId: true });

export const TransferRequested = event('TransferRequested', Transfer);
export const Debited = event('Debited', Reply);
export const Credited = event('Credited', Reply);
/** Starts a transfer that has no commands and whose deadline is already due. */
export const TransferOverdue = event('TransferOverdue', Transfer);
/** Held until its transfer starts, which is how the benchmark fills a queue. */
export const Noted = event('Noted', Reply.extend({ ordinal: z.int() }));
/** No saga handles it. */
export const Audited = event('Audited', Transfer);

const Debit = command('Debit', Transfer);
const Credit = command('Credit', Transfer);
const Refund = command('Refund', Transfer);

const byTransfer = { sagaId: 'transferId' } as const;
const LONG_AGO = new Date('2020-01-01T00:00:00Z');

export const topics = { capture: [TransferRequested, Debited, Credited, TransferOverdue, Noted, Audited] };

/** Command handlers make one SQL write before they reply, or only reply. */
export type Replies = 'write' | 'only';

export interface BankOptions {
  /** Without it command handlers never finish, which keeps them out of the timing. */
  readonly replies?: Replies;
  readonly isMariadb?: boolean;
  /** Saga handlers are async and wait this long. */
  readonly waitMs?: number;
  /** No deadline fires, so that they pile up. */
  readonly holdsDeadlines?: boolean;
  /** Held events wait for a day, and not for the default minute. */
  readonly isPatient?: boolean;
  /** The `rate` of refunds, which then succeed at once. */
  readonly refundRate?: string;
}

const neverGranted: DeadlineLease = { acquire: async () => false, renew: async () => false, release: async () => {} };

function hang(_: unknown, { signal }: CommandContext): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
}

export function bank({ replies, isMariadb, waitMs, holdsDeadlines, isPatient, refundRate }: BankOptions = {}): App {
  const give = <State>(state: State): State | Promise<State> => (waitMs ? sleep(waitMs, state) : state);

  const transfer = saga('transfer', {
    state: Transfer.extend({ step: z.enum(['debiting', 'crediting', 'done', 'refunded']), notes: z.int().optional() }),
    sends: [Debit, Credit, Refund],
    deadlines: { creditTimeout: z.void() },
  })
    .start(TransferRequested, byTransfer, (state, data, ctx) => {
      if (state) return state;
      ctx.send(Debit(data));
      return give({ ...data, step: 'debiting' as const });
    })
    .on(Debited, byTransfer, (state, _, ctx) => {
      if (state.step !== 'debiting') return state;
      ctx.send(Credit(state));
      ctx.schedule('creditTimeout', '1h');
      return give({ ...state, step: 'crediting' as const });
    })
    .on(Credited, byTransfer, (state, _, ctx) => {
      if (state.step !== 'crediting') return state;
      ctx.end();
      return give({ ...state, step: 'done' as const });
    })
    .onDeadline('creditTimeout', (state, _, ctx) => {
      ctx.send(Refund(state));
      ctx.end();
      return { ...state, step: 'refunded' };
    })
    .start(TransferOverdue, byTransfer, (_, data, ctx) => {
      ctx.schedule('creditTimeout', LONG_AGO);
      return { ...data, step: 'crediting' };
    })
    // A note out of order stops the count, which the end state then shows.
    .on(Noted, { ...byTransfer, ifMissing: 'hold' }, (state, { ordinal }) =>
      ordinal === (state.notes ?? 0) ? { ...state, notes: ordinal + 1 } : state,
    );

  const book =
    (kind: string, reply: typeof Debited | typeof Credited) =>
    async ({ transferId, cents }: z.infer<typeof Transfer>, ctx: CommandContext): Promise<void> => {
      if (replies === 'write') await ctx.db.query(isMariadb ? BOOK_ON_MYSQL : BOOK, [transferId, kind, cents]);
      await ctx.publish(reply({ transferId }));
    };

  return defineApp({
    name: 'bank',
    topics,
    sagas: [transfer],
    commands: [
      handle(Debit, replies ? book('Debit', Debited) : hang),
      handle(Credit, replies ? book('Credit', Credited) : hang),
      handle(Refund, refundRate ? () => {} : hang),
    ],
    ...(holdsDeadlines && { deadlineLease: neverGranted }),
    settings: {
      ...(isPatient && { 'saga.consumer.start-timeout': '1d' }),
      ...(refundRate && { 'commands.groups.Refund.rate': refundRate }),
    },
  });
}
