const EARLIEST = Date.UTC(1000, 0);
const LATEST = Date.UTC(10000, 0) - 1;

/** About the most text that one statement carries: escaped, it stays well under `max_allowed_packet`. */
const STATEMENT_LENGTH = 1024 * 1024;
/** Allows for numbers and punctuation. */
const VALUE_LENGTH = 16;

/** Epoch milliseconds as a UTC `datetime`, kept within the years that the type can hold. */
export function toTime(ms: number): string;
export function toTime(ms: number | null): string | null;
export function toTime(ms: number | null): string | null {
  if (ms === null) return null;
  const text = new Date(Math.min(Math.max(ms, EARLIEST), LATEST)).toISOString();
  return `${text.slice(0, 10)} ${text.slice(11, 23)}`;
}

export function toJson(value: object | null): string | null {
  return value && JSON.stringify(value);
}

function lengthOf(row: object): number {
  let length = 0;
  for (const name in row) {
    const value = row[name as keyof object] as unknown;
    length += VALUE_LENGTH + (typeof value === 'string' ? value.length : 0);
  }
  return length;
}

/** Splits rows into runs that each fit in a statement. */
export function perStatement<Row extends object>(rows: readonly Row[], maxRows = Infinity): Row[][] {
  const runs: Row[][] = [];
  let length = Infinity;
  for (const row of rows) {
    const own = lengthOf(row);
    if (length + own > STATEMENT_LENGTH || runs.at(-1)?.length === maxRows) {
      runs.push([]);
      length = 0;
    }
    runs.at(-1)?.push(row);
    length += own;
  }
  return runs;
}

/** The first rows, up to and including the one that reaches `maxBytes`. */
export function withinBytes<Row extends { readonly bytes: number }>(rows: readonly Row[], maxBytes: number): Row[] {
  let total = 0;
  return rows.filter(({ bytes }) => {
    total += bytes;
    return total - bytes < maxBytes;
  });
}

function decodeValue(value: unknown, kind: string | undefined): unknown {
  if (kind === 'flag') return Boolean(value);
  if (value instanceof Date) return value.getTime();
  const plain = Buffer.isBuffer(value) ? value.toString() : value;
  return kind === 'json' && plain !== null ? JSON.parse(plain as string) : plain;
}

/** Gives binary columns as text and times as epoch ms. A column named `x:flag` becomes a boolean, and `x:json` is parsed. */
export function decodeRows<Row>(rows: readonly Record<string, unknown>[]): Row[] {
  for (const column of Object.keys(rows[0] ?? {})) {
    const [name, kind] = column.split(':') as [string, string?];
    for (const row of rows) {
      const value = row[column];
      if (kind || typeof value === 'object') row[name] = decodeValue(value, kind);
      if (kind) delete row[column];
    }
  }
  return rows as Row[];
}
