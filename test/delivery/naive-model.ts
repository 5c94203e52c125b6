// The delivery rules as the manual states them: one message at a time, with no pages, storage or shared code.

export interface Config {
  startTimeout: number;
  maxAttempts: number;
  errorHandler: 'skip' | 'dead-letter-key';
  restart: boolean;
  afterEnd: boolean;
  startsOnBoth: boolean;
  ifMissing: 'hold' | 'skip' | undefined;
}

export interface ModelMessage {
  name: string;
  type: 'Open' | 'Step' | 'Reply' | 'Reopen' | 'timer';
  id?: string;
  action?: 'send' | 'schedule' | 'cancel' | 'end';
  /** How many of its attempts throw. */
  fails: number;
}

export const SECOND = 1000;
export const TIMER_DELAY = 2 * SECOND;
export const MAX_BACKOFF = 2 * SECOND;

const topicOf = ({ type }: ModelMessage) => (type === 'Open' || type === 'Step' ? 'event-store' : 'capture');

export class ModelInstance {
  state: string[] | null = null;
  ended = false;
  steps: string[] = [];
  commands: string[] = [];
  timer: { at: number; message: ModelMessage } | null = null;
  inbox: ModelMessage[] = [];
  held: { message: ModelMessage; since: number }[] = [];
  failing: { message: ModelMessage; attempts: number; retryAt: number } | null = null;
  config: Config;

  constructor(config: Config) {
    this.config = config;
  }

  undelivered() {
    return [...(this.failing ? [this.failing.message] : []), ...this.held.map(({ message }) => message), ...this.inbox];
  }

  /** Does all that can be done at `now`, given that every stored event is in the inbox. */
  work(now: number) {
    while (this.takeOne(now));
  }

  private takeOne(now: number) {
    if (this.failing) {
      const { message, attempts, retryAt } = this.failing;
      if (retryAt > now) return false;
      this.failing = null;
      return this.attempt(message, attempts + 1, now);
    }
    const fronts = this.held.filter(
      (each) => each === this.held.find(({ message }) => topicOf(message) === topicOf(each.message)),
    );
    const free = fronts.find(({ message }) => this.patience(message) === null);
    const expired = fronts.find(({ message, since }) => since + (this.patience(message) ?? 0) <= now);
    const released = free ?? (this.inbox.length === 0 ? expired : undefined);
    if (released) {
      this.held.splice(this.held.indexOf(released), 1);
      return this.attempt(released.message, 1, now);
    }
    const next = this.inbox.shift();
    if (next) {
      const isBehindHeld = this.held.some(({ message }) => topicOf(message) === topicOf(next)) && !this.opens(next);
      if (this.patience(next) === null && !isBehindHeld) return this.attempt(next, 1, now);
      this.held.push({ message: next, since: now });
      return true;
    }
    if (!this.timer || this.timer.at > now || this.held.length > 0) return false;
    const { message } = this.timer;
    this.timer = null;
    return this.attempt(message, 1, now);
  }

  private opens({ type }: ModelMessage) {
    if (this.state === null) return type === 'Open' || (type === 'Reopen' && this.config.startsOnBoth);
    return this.ended && type === 'Open' && this.config.restart;
  }

  /** How long the event would wait for a start; null if it would not. */
  private patience(message: ModelMessage) {
    const { restart, startsOnBoth, ifMissing, startTimeout } = this.config;
    if (this.opens(message)) return null;
    if (this.state !== null) return this.ended && restart && topicOf(message) === 'capture' ? 0 : null;
    const byDefault = topicOf(message) === 'capture' || startsOnBoth;
    const holds = message.type === 'Step' && ifMissing ? ifMissing === 'hold' : byDefault;
    return holds && startTimeout > 0 ? startTimeout : null;
  }

  private attempt(message: ModelMessage, attempt: number, now: number) {
    const { afterEnd, maxAttempts, errorHandler } = this.config;
    const record = (outcome: string) => this.steps.push(`${message.name} ${outcome} at ${now}`) > 0;
    const opens = this.opens(message);
    if (!opens && this.state === null) return record(this.patience(message) === null ? 'no-instance' : 'start-timeout');
    if (!opens && this.ended && !(afterEnd && message.type === 'Reply')) return record('ended');

    if (attempt <= message.fails) {
      if (attempt === maxAttempts && errorHandler === 'skip') return record('error-handler');
      const retryAt = attempt === maxAttempts ? Infinity : now + Math.min(SECOND * 2 ** (attempt - 1), MAX_BACKOFF);
      this.failing = { message, attempts: attempt, retryAt };
      return true;
    }

    if (opens) this.ended = false;
    this.state = [...(opens ? [] : this.state), this.ended ? `late ${message.name}` : message.name];
    if (message.action === 'send') this.commands.push(message.name);
    if (message.action === 'schedule' && !this.ended) {
      this.timer = {
        at: now + TIMER_DELAY,
        message: { name: `timer of ${message.name}`, type: 'timer', fails: message.fails },
      };
    }
    if (message.action === 'cancel' || message.action === 'end') this.timer = null;
    if (message.action === 'end' && !this.ended) for (const each of this.held) each.since = now;
    if (message.action === 'end') this.ended = true;
    return record('applied');
  }
}
