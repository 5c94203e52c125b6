import type { Tables } from '../tables.js';

/** Table names are case-sensitive on Linux. Upper case keeps `Returns` and `RETURNS` one table, as on PostgreSQL. */
export function storedName(table: string): string {
  return table.toUpperCase();
}

export function engineName({ prefix }: Tables, name: string): string {
  return `${prefix}sagaline_${name}`.toLowerCase();
}

const OPTIONS = 'engine = InnoDB, row_format = dynamic, character set utf8mb4 collate utf8mb4_bin';
const TEXT = 'longtext character set utf8mb4 collate utf8mb4_bin';

/** Fills in a template. `{{outbox}}` is an engine object's name, `{{$deadlines}}` the deadline table and `{{$table}}` is `table`. */
export function render(tables: Tables, template: string, table = ''): string {
  const variables: Record<string, string> = {
    $deadlines: `\`${storedName(tables.deadlines)}\``,
    $table: `\`${storedName(table)}\``,
    $options: OPTIONS,
    $text: TEXT,
  };
  return template.replace(/\{\{(\$?\w+)\}\}/g, (_match, name: string) => {
    return variables[name] ?? `\`${engineName(tables, name)}\``;
  });
}
