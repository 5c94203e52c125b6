import type { CommandHandler } from './command-handler.js';
import type { AnyEvent, Topic } from './message.js';
import type { SagaDefinition } from './saga.js';
import type { MessageInfo } from './saga-context.js';
import type { SagaStore } from './saga-store.js';

export const ERROR_DECISIONS = ['halt', 'dead-letter-key', 'skip'] as const;
export type ErrorDecision = (typeof ERROR_DECISIONS)[number];

/** A message that has used up its attempts. */
export interface ExhaustedMessage {
  readonly sagaType: string;
  /** Null when the message has no usable id. */
  readonly sagaId: string | null;
  /** `data` is in its stored form, since the message may be unreadable. */
  readonly message: MessageInfo & { readonly data: unknown };
  readonly error: Error;
  readonly attempts: number;
}

export type ErrorHandler = (failure: ExhaustedMessage) => ErrorDecision;

/** Picks the one process that fires deadlines, in place of the deadline-lock table. */
export interface DeadlineLease {
  /** True if `owner` now holds the lease, for `timeoutMs`. */
  acquire(lease: { owner: string; timeoutMs: number }): Promise<boolean>;
  /** True if `owner` still holds it, for another `timeoutMs`. */
  renew(lease: { owner: string; timeoutMs: number }): Promise<boolean>;
  release(lease: { owner: string }): Promise<void>;
}

/** Settings as a settings file holds them: keys in kebab-case or camelCase, nested or dotted. */
export type SettingsInput = Readonly<Record<string, unknown>>;

export interface AppOptions {
  readonly name: string;
  /** The event types that each topic carries. */
  readonly topics: { readonly [T in Topic]?: readonly AnyEvent[] };
  readonly sagas?: readonly SagaDefinition[];
  readonly commands?: readonly CommandHandler[];
  readonly settings?: SettingsInput;
  /** Custom error handlers, by the name that the `error-handler` setting gives. */
  readonly errorHandlers?: Readonly<Record<string, ErrorHandler>>;
  /** Replaces or wraps the built-in store. */
  readonly store?: (builtIn: SagaStore) => SagaStore;
  readonly deadlineLease?: DeadlineLease;
}

export interface App extends AppOptions {
  readonly sagas: readonly SagaDefinition[];
  readonly commands: readonly CommandHandler[];
}

/**
 * Gathers topics, sagas and command handlers. It does no I/O; the startup checks the result.
 *
 * @example
 * export default defineApp({ name: 'shop', topics: { capture: [SignedUp] }, sagas: [signup], commands: [sendWelcome] });
 */
export function defineApp(options: AppOptions): App {
  return { ...options, sagas: options.sagas ?? [], commands: options.commands ?? [] };
}

/** An app with only topics publishes; it never migrates or registers anything. */
export function isProducer(app: App): boolean {
  return app.sagas.length === 0 && app.commands.length === 0;
}
