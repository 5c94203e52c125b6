import { type Command, InvalidArgumentError, Option } from 'commander';
import { splitPair } from '../control/pair.js';
import type { Input } from '../control/routes.js';
import { CommandStatus, Undelivered, UndeliveredStatus } from '../control/schemas.js';
import type { InstanceFilters } from '../control/selections/instance-search.js';
import type { MessageFilters } from '../control/selections/messages.js';

// A list and the actions on it take the same flags.

export interface MessageFlags extends Pick<MessageFilters, 'status' | 'failure' | 'topic'> {
  readonly id?: string;
  readonly message?: string;
}

export interface CommandFlags extends Pick<Input<'commands'>, 'status' | 'failure' | 'group'> {
  readonly type?: string;
  readonly id?: string;
}

export interface InstanceFlags extends Pick<InstanceFilters, 'status' | 'idleFor' | 'where' | 'key'> {}

const FAILURE = ['--failure <id>', 'only this failure, from "sagaline failures"'] as const;

export function status(choices: readonly string[]): Option {
  return new Option('--status <status>', 'only those with this status').choices(choices);
}

export function scoped(command: Command): Command {
  return command.option('--type <type>', 'only this saga type').option('--id <id>', 'only this instance; needs --type');
}

export function messageFilters(command: Command): Command {
  return command
    .option('--id <id>', 'only this instance')
    .addOption(status(UndeliveredStatus.options))
    .option(...FAILURE)
    .option('--message <id>', 'only this message')
    .addOption(
      new Option('--topic <topic>', 'for an id that both topics have').choices(Undelivered.shape.topic.options),
    );
}

export function toMessageFilter({ id, status, failure, message, topic }: MessageFlags): MessageFilters {
  return { sagaId: id, status, failure, messageId: message, topic };
}

export function commandFilters(command: Command): Command {
  return scoped(command)
    .addOption(status(CommandStatus.options))
    .option(...FAILURE)
    .option('--group <group>', 'only this command group');
}

export function toCommandFilter({ type, id, status, failure, group }: CommandFlags): Omit<Input<'commands'>, 'limit'> {
  return { sagaType: type, sagaId: id, status, failure, group };
}

function checkPair(text: string, left: 'PATH' | 'KEY'): string {
  if (!splitPair(text)) throw new InvalidArgumentError(`Write it as ${left}=VALUE.`);
  return text;
}

export function instanceFilters(command: Command): Command {
  return command
    .addOption(status(['active', 'ended']))
    .option('--idle-for <duration>', 'only those that have not changed for this long')
    .option(
      '--where <path=value>',
      'only those whose upgraded state has this value; repeat it for "and"',
      (text, earlier: string[] = []) => [...earlier, checkPair(text, 'PATH')],
    )
    .addOption(
      new Option('--key <key=value>', 'the one that has this second key')
        .argParser((text) => checkPair(text, 'KEY'))
        .conflicts(['where', 'idleFor']),
    );
}

export function toInstanceFilter({ status, idleFor, where, key = '' }: InstanceFlags): InstanceFilters {
  const pair = splitPair(key);
  return { status, idleFor, where, key: pair?.name, value: pair?.value };
}
