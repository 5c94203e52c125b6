#!/usr/bin/env node
import { CommanderError } from 'commander';
import { describeError, type ErrorCode, type SagalineError, StartupError } from '../definition/errors.js';
import { complain, EXIT, exit } from './output.js';
import { program } from './program.js';

const BAD_INPUT: readonly ErrorCode[] = [
  'startup',
  'superseded',
  'invalid-input',
  'limit-exceeded',
  'event-id-conflict',
  'not-found',
];

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  complain(error instanceof StartupError ? error.message : describeError(error));
  return BAD_INPUT.includes((error as SagalineError)?.code) ? EXIT.badInput : EXIT.failed;
}

try {
  await program().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
await exit();
