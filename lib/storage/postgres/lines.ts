// The rows that every page reads or writes travel as lines of fields. As JSON they took PostgreSQL five times as long to
// parse. No JSON text or name can hold a separator, and an id that does is quoted.

const LINE = '\x1e';
const FIELD = '\x1f';

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are the separators
const NEEDS_QUOTES = /["\x1e\x1f]/;

/** An id as a field, which `unquote` reads back. */
export function toField(id: string | null): string {
  return id !== null && NEEDS_QUOTES.test(id) ? JSON.stringify(id) : (id ?? '');
}

/** An absent value is an empty field. */
export function toLines<Row>(
  rows: readonly Row[],
  fieldsOf: (row: Row) => (string | number | boolean | null | undefined)[],
): string {
  return rows.map((row) => fieldsOf(row).join(FIELD)).join(LINE);
}

/** Parts a result into the JSON on its first line and the fields of the others. */
export function fromLines<Head, Fields extends string[]>(text: string): [Head, Fields[]] {
  const lines = text.split(LINE);
  return [JSON.parse(lines.shift() as string), lines.map((line) => line.split(FIELD) as Fields)];
}
