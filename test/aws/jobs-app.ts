import { type CommandContext, command, defineApp, event, handle, saga } from 'sagaline';
import * as z from 'zod';

const Job = z.object({ id: z.string(), steps: z.array(z.string()) });
export const Asked = event('Asked', Job);
export const Step = command('Step', z.object({ name: z.string() }));

interface Options {
  readonly onAsked?: () => Promise<void>;
  readonly onStep?: (name: string, ctx: CommandContext) => unknown;
  /** Changes the saga's definition. */
  readonly version?: string;
}

/** Each event sends one command for each of its steps. `ran` lists those whose handler has returned. */
export function jobsApp({ onAsked, onStep, version = 'v1' }: Options = {}) {
  const ran: string[] = [];
  const job = saga('job', { state: z.object({ [version]: z.int() }), sends: [Step] }).start(
    Asked,
    { sagaId: 'id' },
    async (state, { steps }, ctx) => {
      await onAsked?.();
      for (const name of steps) ctx.send(Step({ name }));
      return { [version]: (state?.[version] ?? 0) + 1 };
    },
  );
  const step = handle(Step, async ({ name }, ctx) => {
    await onStep?.(name, ctx);
    ran.push(name);
  });
  return { ran, app: defineApp({ name: 'jobs', topics: { capture: [Asked] }, sagas: [job], commands: [step] }) };
}
