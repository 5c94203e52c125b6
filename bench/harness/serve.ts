import { existsSync, readFileSync } from 'node:fs';

export interface Request {
  readonly id: number;
  readonly method: string;
  readonly argument: unknown;
}

/** On Linux `maxRSS` starts at the parent's size, so it would measure the benchmark and not the worker. */
function peakMb(): number {
  const status = '/proc/self/status';
  const kib = existsSync(status)
    ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))?.[1])
    : process.resourceUsage().maxRSS;
  return (kib * 1024) / 1e6;
}

/** A child process's side of `Child`. An error ends the process, which fails the run. */
export function serve(methods: Record<string, (argument: never) => unknown>): void {
  const all: typeof methods = { ...methods, peakMb };
  process.on('message', async ({ id, method, argument }: Request) => {
    const result = await (all[method] as (argument: unknown) => unknown)(argument);
    if (process.connected) process.send?.({ id, result });
  });
  process.on('disconnect', () => process.exit());
}
