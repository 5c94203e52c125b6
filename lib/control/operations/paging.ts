import type * as z from 'zod';
import { SagalineError } from '../../definition/errors.js';
import type { Listed } from '../../storage/port/control.js';

export function toCursor(key: unknown): string {
  return Buffer.from(JSON.stringify(key)).toString('base64url');
}

export function fromCursor<Key>(schema: z.ZodType<Key>, cursor: string | undefined): Key | undefined {
  if (cursor === undefined) return undefined;
  try {
    // No database holds a NUL or a lone surrogate, so no cursor of ours does.
    return schema.parse(
      JSON.parse(Buffer.from(cursor, 'base64url').toString(), (_key, value) =>
        typeof value === 'string' && (value.includes('\0') || !value.isWellFormed()) ? null : value,
      ),
    );
  } catch {
    throw new SagalineError('invalid-input', 'Field "after": It is not the "next" of a page of this list.');
  }
}

export function toPage<Row, Item>(
  { rows, more }: Listed<Row>,
  keyOf: (row: Row) => unknown,
  toItem: (row: Row) => Item,
): { items: Item[]; next: string | null } {
  return { items: rows.map((row) => toItem(row)), next: more ? toCursor(keyOf(rows.at(-1) as Row)) : null };
}
