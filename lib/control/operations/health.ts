import { hasCode } from '../../definition/errors.js';
import type { SagaRules } from '../../delivery/rules.js';
import type { Engine } from '../../runtime/engine.js';
import type { StoredConsumer } from '../../storage/port/control.js';
import type { Health } from '../schemas.js';
import type { Context } from './context.js';
import { DEAD_LETTER_CAP, LAG_SAMPLE, readConsumers, secondsSince, strandedOf } from './status.js';
import { commandLine, counted, quoted } from './words.js';

/** Pollers that linger start each minute, so an event that waits for two has been left. */
const LINGER_LAG_SECONDS = 120;

type Findings = Omit<Health, 'status'>;

async function lacksWorker(
  { storage }: Engine,
  rules: SagaRules,
  stored: StoredConsumer | undefined,
): Promise<boolean> {
  if (stored?.workers) return false;
  if (!stored || rules.settings.linger === Infinity) return true;
  if (stored.paused || stored.halt) return false;
  return secondsSince((await storage.readLag(rules.type, LAG_SAMPLE)).since, stored) > LINGER_LAG_SECONDS;
}

async function examine(engine: Engine, { causes, warnings }: Findings): Promise<void> {
  const all = await readConsumers(engine.storage);
  for (const rules of engine.rules.values()) {
    const sagaType = rules.type;
    const stored = all.get(sagaType);
    const about = (text: string, fix: string): Omit<Health['causes'][number], 'kind'> => ({
      sagaType,
      message: `Saga "${sagaType}" ${text}`,
      fix,
    });
    if (stored?.halt) {
      const { type, messageId, error } = stored.halt;
      const fix = `Mend the cause and run ${commandLine('retry', sagaType)}, or drop the message with ${commandLine('skip', sagaType, messageId, { reason: 'WHY' })}.`;
      causes.push({ kind: 'halt', ...about(`is halted by ${type} ${quoted(messageId)}: ${error}`, fix) });
    }
    if (await lacksWorker(engine, rules, stored))
      causes.push({ kind: 'no-worker', ...about('has no worker.', `Start one with ${commandLine('run')}.`) });
    if (stored?.paused)
      warnings.push({ kind: 'pause', ...about('is paused.', `Run ${commandLine('resume', sagaType)}.`) });

    const { messages, commands } = await engine.storage.countDeadLetters(sagaType, DEAD_LETTER_CAP);
    for (const [count, noun, list] of [
      [messages, 'message', commandLine('undelivered', sagaType, { status: 'dead-lettered' })],
      [commands, 'command', commandLine('commands', { type: sagaType, status: 'dead-lettered' })],
    ] as const) {
      const text = `has ${count === DEAD_LETTER_CAP ? 'at least ' : ''}${counted(count, `dead-lettered ${noun}`)}.`;
      if (count > 0) warnings.push({ kind: 'dead-letters', ...about(text, `See ${list}, then retry or skip.`) });
    }
  }
  for (const { sagaType, active } of strandedOf(engine, all)) {
    warnings.push({
      kind: 'stranded',
      sagaType,
      message: `Saga "${sagaType}" is stored, with ${counted(active, 'active instance')}, but the app does not define it.`,
      fix: `Define it again, or delete what is stored with ${commandLine('forget', sagaType)}.`,
    });
  }
}

export function databaseDown({ message }: Error): Health['causes'][number] {
  return { kind: 'database', sagaType: null, message, fix: 'Bring the database back. Workers go on by themselves.' };
}

export async function health({ engine, rejectedSettings }: Context): Promise<Health> {
  const fix = `Correct or remove it. The last good settings stay in force: see ${commandLine('settings')}.`;
  const findings: Findings = {
    causes: rejectedSettings().map((message) => ({ kind: 'settings', sagaType: null, message, fix })),
    warnings: [],
  };
  try {
    await examine(engine, findings);
  } catch (error) {
    if (!hasCode(error, 'database-unavailable')) throw error;
    findings.causes.push(databaseDown(error));
  }
  return { status: findings.causes.length > 0 ? 'DOWN' : 'UP', ...findings };
}
