import type { Command } from 'commander';
import { graph } from '../../control/operations/graph.js';
import type { Output } from '../../control/routes.js';
import { checkApp } from '../../definition/check-app.js';
import { StartupError } from '../../definition/errors.js';
import { loadApp } from '../load-app.js';
import { toMermaid } from '../mermaid.js';
import { printResult } from '../output.js';
import type { Flags } from '../target.js';
import { action, callAndPrint } from './action.js';

async function printGraph(flags: Flags, sagaType: string | undefined): Promise<void> {
  const view = ({ items }: Output<'graph'>): string[] => toMermaid(items);
  if (flags.url !== undefined) return callAndPrint(flags, 'graph', { sagaType }, view);
  const app = await loadApp(flags.app);
  const causes = checkApp(app);
  if (causes.length > 0) throw new StartupError(causes);
  await printResult(flags, graph(app, { sagaType }), view);
}

export function addGraph(program: Command): void {
  program
    .command('graph [type]')
    .description('print a Mermaid diagram of what starts, feeds and leaves each saga')
    .action(action(printGraph));
}
