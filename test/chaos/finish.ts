import type { Outcome } from './round.js';

/** Prints a round's outcome, and fails the process if a rule was broken. */
export function finish({ violations, ...outcome }: Pick<Outcome, 'seed' | 'violations'>, more?: object): void {
  const rules = {};
  for (const { rule } of violations) rules[rule] = (rules[rule] ?? 0) + 1;
  console.log(JSON.stringify({ ...outcome, ...more, violations: rules }, null, 2));
  for (const rule of Object.keys(rules))
    for (const { text } of violations.filter((each) => each.rule === rule).slice(0, 5))
      console.error(`${rule}: ${text}`);
  if (violations.length === 0) return;
  console.error(`The round failed. Its seed was ${outcome.seed}.`);
  process.exitCode = 1;
}
