/** The few spellings in which the tests' own statements differ between the dialects. */
export function toMysql(sql: string): string {
  return sql
    .replace(/\$\d+/g, '?')
    .replace(/\bselect(?= from\b|$)/g, 'select 1')
    .replace(/\bstate::text\b(?! like)/g, 'concat(state) as state')
    .replace(/\bcount\(\*\)::int(?! as)/g, 'count(*) as count')
    .replace(/::(int|text)\b/g, '')
    .replace(/\b(now|clock_timestamp)\(\)/g, 'utc_timestamp(3)')
    .replace(/interval '([\d.]+) (second|minute|hour|day)s?'/g, 'interval $1 $2')
    .replace(/(?<!["\w])(partition|key)\b(?! \()(?<!primary key)/g, '"$1"')
    .replace(/\bsaga_(instances|deadlines|deadline_locks)\b/g, (name) => name.toUpperCase());
}
