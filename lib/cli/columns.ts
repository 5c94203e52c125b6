import { getBorderCharacters, table } from 'table';
import { inert } from './output.js';

export type Cell = string | number | null;

/** The headings of a table, and an item's cell under each. */
export type Columns<Item> = Readonly<Record<string, (item: Item) => Cell>>;

const STYLE = {
  border: getBorderCharacters('void'),
  columnDefault: { paddingLeft: 0, paddingRight: 2 },
  drawHorizontalLine: (): boolean => false,
};

/** The last column is left out of the layout, since it holds the long text. */
export function align(rows: readonly (readonly Cell[])[]): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) => row.map((cell) => inert(String(cell ?? '-'))));
  const starts = table(
    cells.map((row) => row.slice(0, -1)),
    STYLE,
  ).split('\n');
  return cells.map((row, index) => `${starts[index]}${row.at(-1)}`.trimEnd());
}

export function tabulate<Item>(columns: Columns<Item>, items: readonly Item[]): string[] {
  return align([Object.keys(columns), ...items.map((item) => Object.values(columns).map((cell) => cell(item)))]);
}
