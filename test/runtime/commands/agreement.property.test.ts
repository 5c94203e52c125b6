import fc from 'fast-check';
import { command, defineApp, event, handle, NonRetryableError, recurring, saga } from 'sagaline';
import { scenario } from 'sagaline/testing';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { createAppDatabase, describeServer } from '../../support/database.js';
import { open } from '../../support/engine.js';
import { lastYears, missYears, THIS_YEAR } from '../../support/recurring.js';

const ROUNDS = 12;
const INSTANCES = 30;
const YEARS = 2;
const ids = Array.from({ length: INSTANCES }, (_, index) => `i-${index}`);

const Outcome = z.enum(['ok', 'refused', 'exhausted']);
const Data = z.object({
  id: z.string(),
  name: z.string(),
  action: z.string(),
  lane: z.string(),
  fate: Outcome,
  undoFate: Outcome,
});
const Act = event('Act', Data);
// The saga hears of a failed `Heard`, and compensates for a failed `Vital`.
const COMMANDS = ['Do', 'Heard', 'Vital', 'Plain', 'Note', 'Undo'].map((type) => command(type, Data));
const [Do, Heard, Vital, Plain, Note, Undo] = COMMANDS;

// The engine runs lanes side by side, so a step sends one command at most, and leaves nothing to a race.
function act(seen = [], data, ctx) {
  const sent = COMMANDS.find(({ type }) => type === data.action);
  const options = data.lane ? { lane: data.lane } : {};
  if (sent) ctx.send(sent(data), options);
  if (data.action === 'regret') ctx.send(Do(data), options);
  if (['compensate', 'regret', 'give up'].includes(data.action)) ctx.compensate();
  if (data.action === 'forget') ctx.forgetUndos();
  if (data.action === 'soon') ctx.schedule('timer', 0, { data: data.name });
  if (['end', 'give up'].includes(data.action)) ctx.end();
  return [...seen, data.name];
}

const undo = (data) => Undo({ ...data, fate: data.undoFate });
const hear = (seen, { data, exhausted }) => [...seen, `${exhausted ? 'exhausted' : 'refused'} ${data.name}`];
const actor = saga('actor', { state: z.array(z.string()), sends: COMMANDS, deadlines: { timer: z.string() } })
  .undo(Do, undo)
  .undo(Heard, undo)
  .undo(Vital, undo)
  .start(Act, { sagaId: 'id', restart: true }, act)
  .onDeadline('timer', (seen, name) => [...seen, `timer ${name}`])
  .onCommandFailed(Heard, hear)
  .onCommandFailed(Vital, (seen, failure, ctx) => ctx.compensate() ?? hear(seen, failure));

const errorOf = ({ fate }) => (fate === 'refused' ? new NonRetryableError(fate) : new Error(fate));
const ran = [];
const app = defineApp({
  name: 'test',
  topics: { capture: [Act] },
  sagas: [actor],
  commands: COMMANDS.map((each) =>
    handle(
      each,
      (data) => (data.fate === 'ok' ? ran.push({ type: each.type, ...data }) : Promise.reject(errorOf(data))),
      {
        detached: each === Note,
      },
    ),
  ),
  recurring: [
    recurring('yearly', { cron: '0 0 1 1 *', missed: 'all' }, (at) =>
      ids.map((id) => Act({ id, name: `${at.getUTCFullYear()}`, action: 'Do', lane: 'a', fate: 'ok', undoFate: 'ok' })),
    ),
  ],
  settings: {
    'saga.consumer.polling.interval': '5ms',
    'saga.deadlines.polling.interval': '5ms',
    'commands.retry.max-attempts': 1,
  },
});

const steps = fc.record({
  action: fc.constantFrom(
    'Do',
    'Do',
    'Do',
    'Heard',
    'Heard',
    'Vital',
    'Plain',
    'Note',
    'compensate',
    'compensate',
    'regret',
    'forget',
    'soon',
    'end',
    'give up',
  ),
  lane: fc.constantFrom('', 'a', 'a', 'b'),
  fate: fc.constantFrom('ok', 'ok', 'ok', 'refused', 'refused', 'exhausted'),
  undoFate: fc.constantFrom('ok', 'ok', 'ok', 'ok', 'ok', 'ok', 'refused', 'exhausted'),
});

/** Fails each command that the script dooms, once it would have run. */
async function failDoomed(s) {
  for (const each of COMMANDS) {
    const doomed = s.ran(each).find(({ fate }) => fate !== 'ok');
    if (!doomed) continue;
    await s.failCommand(each, errorOf(doomed), { when: ({ id, name }) => id === doomed.id && name === doomed.name });
    return failDoomed(s);
  }
}

/** In order within an instance's lane and type, which is all that both sides keep. */
const byLane = (rows) =>
  rows
    .map(({ type, id, lane, name }) => [`${id} ${type} ${type === 'Note' ? name : lane}`, name])
    .sort(([a], [b]) => a.localeCompare(b))
    .map((row) => row.join(': '));

describeServer('a scenario and the engine', () => {
  it('agree on lanes, undos, compensation and a recurrence', async () => {
    const db = await createAppDatabase();
    const engine = await open(app, db);
    await engine.drain();
    await missYears(db, YEARS);
    const s = scenario(app, { now: `${THIS_YEAR - YEARS}-06-01T00:00:00Z` });
    await s.advance(`${YEARS * 365}d`);
    await engine.drain();
    const scripts = fc.sample(fc.array(steps, { minLength: ROUNDS, maxLength: ROUNDS }), {
      seed: 1,
      numRuns: INSTANCES,
    });
    const view = (found) => ({ id: found.id, state: found.state, ended: found.endedAt !== null });
    const met = new Set();
    expect(s.find(actor, 'i-0').state).toEqual(lastYears(YEARS));

    for (let round = 0; round < ROUNDS; round++) {
      const events = scripts.map((script, index) => Act({ id: ids[index], name: `${round}`, ...script[round] }));
      await engine.publish(events);
      await engine.drain();
      await s.deliver(events);
      await failDoomed(s);
      await s.advance('1s');

      const found = await Promise.all(ids.map((id) => engine.find(actor, id)));
      const dead = await db.query(`select type, data from sagaline_outbox where status = 'dead-lettered'`);
      const named = ({ type, data }) => `${data.id} ${type} ${data.name}`;
      expect(found.map(view)).toEqual(ids.map((id) => view(s.find(actor, id))));
      expect(dead.map(({ type, data }) => named({ type, data: JSON.parse(data) })).sort()).toEqual(
        s.deadLetters().map(named).sort(),
      );
      expect(byLane(ran)).toEqual(
        byLane(COMMANDS.flatMap((each) => s.ran(each).map((data) => ({ type: each.type, ...data })))),
      );
      for (const { type } of s.deadLetters()) met.add(`dead ${type}`);
      for (const text of found.flatMap(({ state }) => state)) met.add(text.split(' ')[0]);
    }

    const deadTypes = [Do, Heard, Vital, Plain, Note, Undo].map(({ type }) => `dead ${type}`);
    expect([...met]).toEqual(expect.arrayContaining(['timer', 'refused', 'exhausted', ...deadTypes]));
    expect(s.sent(Undo).length).toBeGreaterThan(s.ran(Undo).length);
    expect(s.ran(Undo).length).toBeGreaterThan(INSTANCES);
  });
});
