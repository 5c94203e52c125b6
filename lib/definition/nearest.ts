import { closest } from 'fastest-levenshtein';

/** A sentence that offers the closest valid name, with its leading space; empty when there is none. */
export function suggest(name: string, valid: Iterable<string>): string {
  const names = [...valid];
  return names.length === 0 ? '' : ` Did you mean "${closest(name.slice(0, 200), names)}"?`;
}
