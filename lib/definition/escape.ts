/** Writes each match as JSON's `\u001b` escapes. `pattern` must be global. */
export function escapeMatches(text: string, pattern: RegExp): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(pattern, (match) => match.split('').map(escapeUnit).join(''));
}
