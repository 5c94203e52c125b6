import { type Command, Option } from 'commander';
import { commandLine, counted, quoted } from '../../control/operations/words.js';
import type { Output } from '../../control/routes.js';
import { TOPICS, type Topic } from '../../definition/message.js';
import {
  type CommandFlags,
  type InstanceFlags,
  instanceFilters,
  type MessageFlags,
  messageFilters,
  toCommandFilter,
  toInstanceFilter,
  toMessageFilter,
} from '../filters.js';
import { complain, printResult } from '../output.js';
import { type Flags, findApi } from '../target.js';
import { viewGroups, viewPreview } from '../views.js';
import { action, callAndPrint } from './action.js';
import { callToEnd, confirmable, runSelection, type SelectionFlags } from './selection.js';

interface RetryFlags extends Flags {
  readonly dryRun?: boolean;
}

const SKIP = { verb: 'skip', past: 'Skipped' };

/** What was done, and what still keeps it from taking effect. */
function done({ type, state }: Output<'pause'>, text: string): string[] {
  const notes = {
    running: [],
    halted: [`Saga "${type}" is still halted: see ${commandLine('status', type)}.`],
    paused: [`Saga "${type}" is paused until you run ${commandLine('resume', type)}.`],
    stopped: [`Saga "${type}" has no worker. Start one with ${commandLine('run')}.`],
  };
  return [text, ...notes[state]];
}

export function addActions(program: Command): void {
  program
    .command('pause <type>')
    .description('stop applying messages and firing deadlines')
    .action(
      action((flags, type: string) =>
        callAndPrint(flags, 'pause', { type }, () => [`Paused "${type}". Commands that it has sent keep running.`]),
      ),
    );

  program
    .command('resume <type>')
    .description('end a pause, and lift a halt with fresh attempts')
    .action(
      action((flags, type: string) =>
        callAndPrint(flags, 'resume', { type }, (result) => done(result, `Resumed "${type}".`)),
      ),
    );

  messageFilters(program.command('retry <type>'))
    .description('give failed messages fresh attempts, and lift a halt')
    .option('--dry-run', 'run the handlers, store nothing, and show what each message would do')
    .action(
      action(async (flags: RetryFlags & MessageFlags, type: string) => {
        if (flags.dryRun && flags.app !== undefined && findApi(flags) !== undefined)
          complain('This dry run goes through a running API, so it uses the code there and not that of --app.');
        const answer = await callToEnd(flags, 'retry', { type, ...toMessageFilter(flags), dryRun: flags.dryRun });
        await printResult(flags, answer, (result) =>
          flags.dryRun
            ? viewPreview(result)
            : done(result, `Gave fresh attempts to ${counted(result.retried, 'message')}.`),
        );
      }),
    );

  confirmable(messageFilters(program.command('skip <type> [message-id]')))
    .description('drop one undelivered message, or those that match filters')
    .action(
      action(function (flags: SelectionFlags & MessageFlags, type: string, named?: string) {
        if (named !== undefined && flags.message !== undefined)
          this.error('error: give the message id as an argument or with --message, not both.');
        const input = { type, ...toMessageFilter(flags), messageId: named ?? flags.message, reason: flags.reason };
        return runSelection(this, 'skip', input, { ...SKIP, noun: 'message' }, ({ messageId, outcome, ...result }) =>
          done(
            result,
            outcome === 'skipped' ? `Skipped ${quoted(messageId)}.` : `${quoted(messageId)} was skipped already.`,
          ),
        );
      }),
    );

  program
    .command('redeliver <type> <message-id>')
    .description('deliver an event that was skipped')
    .addOption(new Option('--topic <topic>', 'for an id that both topics have').choices(TOPICS))
    .action(
      action((flags: Flags & { topic?: Topic }, type: string, messageId: string) =>
        callAndPrint(flags, 'redeliver', { type, messageId, topic: flags.topic }, (result) =>
          done(
            result,
            `Put ${quoted(messageId)} in the queue of ${result.sagaId === null ? 'its key' : quoted(result.sagaId)}.`,
          ),
        ),
      ),
    );

  confirmable(instanceFilters(program.command('terminate <type> [id]')))
    .description('end one instance, or those that match filters, dropping all that is outstanding')
    .option('--compensate', 'compensate the commands that have an undo, in place of dropping them')
    .action(
      action(function (flags: SelectionFlags & InstanceFlags & { compensate?: boolean }, type: string, id?: string) {
        return runSelection(
          this,
          'terminate',
          { type, sagaId: id, ...toInstanceFilter(flags), reason: flags.reason, compensate: flags.compensate },
          { verb: 'end', past: 'Ended', noun: 'instance' },
          ({ sagaId, dropped, taken, running }) => [
            `Ended ${quoted(sagaId)}, dropping ${counted(dropped.deadlines, 'deadline')}, ${counted(dropped.commands, 'command')} and ${counted(dropped.messages, 'message')}.`,
            ...(flags.compensate
              ? [
                  `The compensation took ${counted(taken, 'command')}. Follow the outcome with ${commandLine('show', type, sagaId)}.`,
                ]
              : []),
            ...running.map((id) => `The command ${quoted(id)} was running, and goes on.`),
          ],
        );
      }),
    );
}

/** They take their filters from `commands`. */
export function addCommandActions(commands: Command): void {
  commands
    .command('retry [command-id]')
    .description('give fresh attempts to one failed command, to those that match filters, or to all')
    .option('--dry-run', 'only count them')
    .action(
      action(async (flags: RetryFlags & CommandFlags, commandId?: string) => {
        const input = { commandId, ...toCommandFilter(flags), dryRun: flags.dryRun };
        await printResult(flags, await callToEnd(flags, 'retryCommands', input), ({ retried, matches }) => [
          matches === undefined
            ? `Gave fresh attempts to ${counted(retried, 'command')}.`
            : `Dry run: a retry would give fresh attempts to ${counted(matches, 'command')}.`,
        ]);
      }),
    );

  confirmable(commands.command('skip [command-id]'))
    .description('drop one command, or those that match filters')
    .action(
      action(function (flags: SelectionFlags & CommandFlags, named?: string) {
        const input = { commandId: named, ...toCommandFilter(flags), reason: flags.reason };
        return runSelection(this, 'skipCommand', input, { ...SKIP, noun: 'command' }, ({ commandId, type, sagaId }) => [
          `Skipped ${type} ${quoted(commandId)} of ${quoted(sagaId)}.`,
        ]);
      }),
    );
}

export function addGroupCommands(commands: Command): void {
  commands
    .command('groups')
    .description('every command group, with its state and counts')
    .action(action((flags) => callAndPrint(flags, 'groups', {}, viewGroups)));

  commands
    .command('pause <group>')
    .description('start no more commands of a group')
    .action(
      action((flags, group: string) =>
        callAndPrint(flags, 'pauseGroup', { group }, () => [
          `Paused group ${quoted(group)}. Commands that are running go on; the rest wait for ${commandLine('commands resume', group)}.`,
        ]),
      ),
    );

  commands
    .command('resume <group>')
    .description("end a group's pause and postponement, and close its breaker")
    .action(
      action((flags, group: string) =>
        callAndPrint(flags, 'resumeGroup', { group }, () => [`Resumed group ${quoted(group)}.`]),
      ),
    );
}
