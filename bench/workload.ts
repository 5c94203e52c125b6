import { createHash } from 'node:crypto';

export interface Transfer {
  readonly transferId: string;
  readonly from: string;
  readonly to: string;
  readonly cents: number;
}

export const EVENT_TYPES = ['TransferRequested', 'Debited', 'Credited'] as const;

export type TransferEvent =
  | { readonly type: 'TransferRequested'; readonly data: Transfer }
  | { readonly type: 'Debited' | 'Credited'; readonly data: Pick<Transfer, 'transferId'> };

/** Ids are scattered, as UUIDs are, so that no index gets its keys in order for free. */
export function transferAt(index: number): Transfer {
  return {
    transferId: createHash('md5').update(`transfer-${index}`).digest('hex'),
    from: `account-${index % 1000}`,
    to: `account-${(index + 1) % 1000}`,
    cents: 100 + (index % 900),
  };
}

export function* range<T>(length: number, make: (index: number) => T): Generator<T> {
  for (let index = 0; index < length; index++) yield make(index);
}

/** Every start, then every second event, then every third, so that a page cannot fold one saga's writes. */
export function* backlog(transfers: number): Generator<TransferEvent> {
  for (const type of EVENT_TYPES) {
    for (const data of range(transfers, transferAt))
      yield type === 'TransferRequested' ? { type, data } : { type, data: { transferId: data.transferId } };
  }
}

export function* batches<T>(items: Iterable<T>, size = 2000): Generator<T[]> {
  let batch: T[] = [];
  for (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

/** What a command's handler writes in the end-to-end runs. Nothing here stops a command from being booked twice. */
export const LEDGER = 'create table ledger (transfer_id text not null, kind text not null, cents integer not null)';
export const BOOK = 'insert into ledger (transfer_id, kind, cents) values ($1, $2, $3)';
export const BOOK_ON_MYSQL = BOOK.replace(/\$\d/g, '?');

export function bookedOnce(transfers: number): Record<string, number> {
  return {
    'select count(*) from ledger': 2 * transfers,
    "select count(distinct transfer_id) from ledger where kind = 'Debit'": transfers,
    "select count(distinct transfer_id) from ledger where kind = 'Credit'": transfers,
  };
}
