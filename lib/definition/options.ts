import { SagalineError } from './errors.js';
import { suggest } from './nearest.js';

/** One sentence for each name that `where` does not take. */
export function unknownOptions(where: string, given: readonly string[], known: readonly string[]): string[] {
  return given
    .filter((key) => !known.includes(key))
    .map((key) => `${where} does not take the option ${JSON.stringify(key.slice(0, 100))}.${suggest(key, known)}`);
}

/** An app runs without being type-checked, and an `id`, `tx` or `expectedVersion` that went unseen would void a guarantee. */
export function checkOptions(where: string, options: unknown, known: readonly string[]): void {
  if (options === undefined) return;
  // A database client passed in place of `{ tx }` is an instance of a class.
  const isPlain =
    typeof options === 'object' && options !== null && (options.constructor?.name ?? 'Object') === 'Object';
  const fault = isPlain
    ? unknownOptions(where, Object.keys(options), known)[0]
    : `${where} takes its options in a plain object: { ${known.join(', ')} }.`;
  if (fault) throw new SagalineError('invalid-input', fault);
}
