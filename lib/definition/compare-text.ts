/** An order that is the same on every machine, which that of `localeCompare` is not. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
