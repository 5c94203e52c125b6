// Someone follows one instance with a large state: with `waitFor`, by its second key, and in its history.
import { PADDING } from './app.js';
import type { Scene } from './faults.js';
import { toStory } from './stories.js';

interface State {
  readonly seen: string[];
  readonly padding?: string;
}

const idsIn = ({ seen }: State): string[] => seen.map((entry) => entry.split(' ')[0]);

export async function followInstance({ stage, producers }: Scene): Promise<void> {
  const story = toStory('order', producers.nextId(), [
    ['opened', 'pad'],
    ['stored'],
    ['keyed'],
    ['stored'],
    ['closed'],
  ]);
  const { sagaType: type, sagaId, events } = story;
  const { connection, sagas } = stage.reader;
  const saga = sagas.find((each) => each.type === type);
  const fail = (text: string) => stage.violate('reading', `${sagaId}: ${text}`);
  const isDisturbed = () =>
    stage.acknowledged.terminated.has(sagaId) || events.some(({ id }) => stage.acknowledged.skipped.has(id));

  for (const batch of [events.slice(0, 1), events.slice(1, 3), events.slice(3, 4)]) {
    await producers.publish(batch.map((event) => [story, event]));
    const afterEvent = batch.at(-1).id;
    const wait = () => connection.waitFor(saga, sagaId, { afterEvent, until: () => true, timeout: '30s' });
    let found = await wait();
    const history = (await stage.call('instance', { type, id: sagaId }))?.history ?? [];
    // Behind a backlog, the event may not have been applied yet.
    if (!found && !history.some(({ message }) => message.id === afterEvent)) return;
    found ??= await wait();
    const byKey = await stage.persist(() => connection.find(saga, { payment: `key-${sagaId}` } as never));
    if (isDisturbed()) return;
    if (!found) return fail(`waitFor did not see ${afterEvent}, which is in its history`);

    if (!idsIn(found.state as State).includes(afterEvent)) fail(`waitFor gave a state from before ${afterEvent}`);
    if (byKey?.id !== sagaId) fail(`Its key found ${byKey?.id}`);
    for (const { message, state, trimmed, skipped } of history) {
      if (trimmed || skipped || message.topic === 'operator') continue;
      stage.count('conditions', 'large states read from history');
      const read = state as unknown as State | null;
      if (read?.padding !== PADDING || idsIn(read).at(-1) !== message.id)
        fail(`History gives [${read?.seen}] and ${read?.padding?.length} of padding after ${message.id}`);
    }
  }
  stage.count('conditions', 'instances followed');
  await producers.publish([[story, events.at(-1)]]);
}
