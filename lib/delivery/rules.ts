import type { App } from '../definition/app.js';
import { TOPICS, type Topic } from '../definition/message.js';
import type { EventBinding, SagaDefinition, SagaSpec } from '../definition/saga.js';
import { findEvent, topicsCarrying } from '../definition/topics.js';
import type { SagaSettings, Settings } from '../settings/settings.js';

export interface EventBindings {
  /** The `start` or `on`. */
  readonly active: EventBinding | undefined;
  readonly afterEnd: EventBinding | undefined;
}

/** A saga type's definition and settings, arranged for delivery. */
export interface SagaRules {
  readonly app: App;
  readonly saga: SagaDefinition;
  readonly type: string;
  readonly spec: SagaSpec;
  readonly settings: SagaSettings;
  readonly bindings: ReadonlyMap<string, EventBindings>;
  /** The event types it reads from each topic. */
  readonly reads: Readonly<Record<Topic, readonly string[]>>;
  readonly startTopics: readonly Topic[];
  readonly restartTopics: readonly Topic[];
}

function sagaRules(app: App, saga: SagaDefinition, settings: SagaSettings): SagaRules {
  const spec = saga['~spec'];
  const bindings = new Map<string, EventBindings>();
  for (const binding of spec.bindings) {
    const known = bindings.get(binding.event.type) ?? { active: undefined, afterEnd: undefined };
    bindings.set(binding.event.type, { ...known, [binding.kind === 'afterEnd' ? 'afterEnd' : 'active']: binding });
  }
  const readFrom = (topic: Topic): string[] => [...bindings.keys()].filter((type) => findEvent(app, topic, type));
  const topicsOf = (list: readonly EventBinding[]): Topic[] =>
    TOPICS.filter((topic) => list.some(({ event }) => topicsCarrying(app, event.type).includes(topic)));
  const starts = spec.bindings.filter(({ kind }) => kind === 'start');
  return {
    app,
    saga,
    type: saga.type,
    spec,
    settings,
    bindings,
    reads: { 'event-store': readFrom('event-store'), capture: readFrom('capture') },
    startTopics: topicsOf(starts),
    restartTopics: topicsOf(starts.filter(({ restart }) => restart)),
  };
}

export function rulesOf(app: App, settings: Settings): Map<string, SagaRules> {
  return new Map(
    app.sagas.map((saga) => [saga.type, sagaRules(app, saga, settings.sagas.get(saga.type) as SagaSettings)]),
  );
}
