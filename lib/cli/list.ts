import type { Command } from 'commander';
import { MAX_LIMIT } from '../control/routes.js';
import { type Columns, tabulate } from './columns.js';
import { complain, print, write } from './output.js';
import type { Flags } from './target.js';

export interface ListFlags extends Flags {
  readonly all?: boolean;
  readonly after?: string;
  readonly limit?: string;
}

type ReadPage<Item> = (page: {
  after: string | undefined;
  limit: string | number | undefined;
}) => Promise<{ items: Item[]; next: string | null }>;

export function paged(command: Command): Command {
  return command
    .option('--all', 'follow every page')
    .option('--after <cursor>', 'go on from an earlier page')
    .option('--limit <n>', `items in a page, up to ${MAX_LIMIT} (default: 100)`);
}

/** Prints page by page, so that `--all` needs no more memory than one page. */
export async function printList<Item>(flags: ListFlags, columns: Columns<Item>, read: ReadPage<Item>): Promise<void> {
  const limit = flags.limit ?? (flags.all ? MAX_LIMIT : undefined);
  let next = flags.after ?? null;
  let count = 0;
  // A search may give empty pages before its first match.
  do {
    const page = await read({ after: next ?? undefined, limit });
    next = page.next;
    if (page.items.length === 0) continue;
    const isRead = flags.json
      ? await write((count === 0 ? '{"items":[' : ',') + JSON.stringify(page.items).slice(1, -1))
      : await print(tabulate(columns, page.items).slice(count === 0 ? 0 : 1));
    if (!isRead) return;
    count += page.items.length;
  } while (next !== null && (flags.all || count === 0));

  if (flags.json) await write(`${count === 0 ? '{"items":[' : ''}],"next":${JSON.stringify(next)}}\n`);
  else if (count === 0) await print(['None.']);
  else if (next !== null) complain(`There may be more. Add --all, or --after ${next}`);
}
