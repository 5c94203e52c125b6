import type { Output, Parsed } from '../routes.js';
import { act } from './act.js';
import type { Context } from './context.js';

export function pause(context: Context, input: Parsed<'pause'>): Promise<Output<'pause'>> {
  return act(context, 'pause', input, async (tx) => {
    await tx.setPaused(input.type, true);
    return {};
  });
}

export function resume(context: Context, input: Parsed<'resume'>): Promise<Output<'resume'>> {
  return act(context, 'resume', input, async (tx) => {
    await tx.setPaused(input.type, false);
    return { retried: await tx.liftHalt(input.type) };
  });
}
