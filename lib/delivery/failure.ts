import { ERROR_DECISIONS, type ErrorDecision } from '../definition/app.js';
import { describeError, hasCode } from '../definition/errors.js';
import type { RetrySettings } from '../settings/settings.js';
import { messageInfo } from './call.js';
import type { Failure, Incoming } from './model.js';
import type { SagaRules } from './rules.js';

export function backoff({ initialDelay, maxDelay }: RetrySettings, attempts: number): number {
  return Math.min(maxDelay, initialDelay * 2 ** Math.min(attempts - 1, 50));
}

function mayRetry({ maxAttempts }: RetrySettings, attempts: number, error: unknown): boolean {
  return attempts < maxAttempts && !hasCode(error, 'non-retryable');
}

function isDecision(value: unknown): value is ErrorDecision {
  return ERROR_DECISIONS.includes(value as ErrorDecision);
}

/** What follows a message's failed attempt. */
export function judgeFailure(rules: SagaRules, sagaId: string | null, failed: Omit<Failure, 'decision'>): Failure {
  const { retry, errorHandler } = rules.settings;
  const { message, error, attempts } = failed;
  if (mayRetry(retry, attempts, error)) return { ...failed, decision: 'retry' };
  if (isDecision(errorHandler)) return { ...failed, decision: errorHandler };
  try {
    const handler = rules.app.errorHandlers?.[errorHandler];
    const decision: unknown = handler?.({ sagaType: rules.type, sagaId, message: withData(message), error, attempts });
    if (isDecision(decision)) return { ...failed, decision };
    // An async handler's rejection would otherwise end the process.
    Promise.resolve(decision).catch(() => {});
    throw new Error(`it must return, without a promise, one of ${ERROR_DECISIONS.join(', ')}`);
  } catch (thrown) {
    const text = `${describeError(error)} (The error handler "${errorHandler}" failed too: ${describeError(thrown)})`;
    return { ...failed, error: new Error(text, { cause: error }), decision: 'halt' };
  }
}

function withData(message: Incoming): ReturnType<typeof messageInfo> & { data: unknown } {
  return { ...messageInfo(message), data: JSON.parse(message.data) };
}

export type CommandDecision = 'retry' | 'compensate' | 'dead-letter';

/** What follows a command's failed attempt. `isActive` is asked only when it matters. */
export async function judgeCommandFailure(
  rules: SagaRules,
  retry: RetrySettings,
  failed: { readonly type: string; readonly attempts: number; readonly error: unknown },
  isActive: () => boolean | Promise<boolean>,
): Promise<CommandDecision> {
  if (mayRetry(retry, failed.attempts, failed.error)) return 'retry';
  const isHandled = rules.spec.failureHandlers.some(({ command }) => command.type === failed.type);
  return isHandled && (await isActive()) ? 'compensate' : 'dead-letter';
}
