/** `undefined` on one side means that the field was added or removed. */
export interface Change {
  readonly path: string;
  readonly before: unknown;
  readonly after: unknown;
}

function fieldsOf(value: unknown): Map<string, unknown> | undefined {
  return typeof value === 'object' && value !== null ? new Map(Object.entries(value)) : undefined;
}

/** The fields in which two JSON values differ. */
export function changes(before: unknown, after: unknown, path = ''): Change[] {
  const [old, now] = [fieldsOf(before), fieldsOf(after)];
  if (!old || !now || Array.isArray(before) !== Array.isArray(after))
    return before === after ? [] : [{ path: path || 'state', before, after }];
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((key) => {
    const inner = Array.isArray(after) ? `${path}[${key}]` : `${path && `${path}.`}${key}`;
    return changes(old.get(key), now.get(key), inner);
  });
}
