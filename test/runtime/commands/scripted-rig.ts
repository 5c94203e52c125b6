import { expect, onTestFinished } from 'vitest';
import { localControl } from '../../../lib/control/local.js';
import { NonRetryableError } from '../../../lib/index.js';
import { toCaptured } from '../../../lib/runtime/engine/publisher.js';
import { drainWorker, runWorker } from '../../../lib/runtime/worker/worker.js';
import { createAppDatabase } from '../../support/database.js';
import { gate, openLoops } from '../../support/engine.js';
import { scriptedApp, told } from '../../support/scripted.js';

export const refuse = () => Promise.reject(new NonRetryableError('sold out'));
export const fail = () => Promise.reject(new Error('no answer'));

/** The scripted saga on a database. Everything is about the instance "k" unless it is given another id. */
export async function openScripted({ database, settings, ...options } = {}) {
  const db = database ?? (await createAppDatabase());
  /** What the handler of each named command does before it succeeds. */
  const does = {};
  const ran = [];
  const contexts = {};
  const app = scriptedApp({
    ...options,
    async run(name, ctx) {
      contexts[name] = ctx;
      await does[name]?.(ctx);
      ran.push(name);
    },
  });
  const loops = await openLoops(db, app, settings);
  const { engine } = loops;
  const control = localControl(engine);
  const call = (name, input = {}) => control.call(name, input, 'ann');
  const show = (id = 'k') => call('instance', { type: 'scripted', id, limit: 200 });
  const publish = (script, id = 'k') => engine.storage.storeEvents(toCaptured(app, told(id, script)));
  const commandOf = async (name) => (await show()).commands.find(({ data }) => data.name === name);

  return {
    ...loops,
    db,
    does,
    ran,
    contexts,
    call,
    show,
    publish,
    /** Applies a script, and runs no command. */
    async tell(script, id = 'k') {
      await publish(script, id);
      await loops.settle('consumer');
    },
    /** Runs commands, and delivers nothing, until the outbox is as expected. */
    async runUntil(expected) {
      await expect.poll(() => loops.step('outbox').then(() => this.outbox())).toEqual(expected);
    },
    /** Keeps a command's handler running until `open`, and then has it do `outcome`. */
    hold(name, outcome?) {
      const held = gate();
      does[name] = () => held.pass().then(outcome);
      onTestFinished(held.open);
      return held;
    },
    /** Each command's name, with `!` for a dead letter. */
    outbox: async () =>
      (await show()).commands.map(({ data, status }) => data.name + (status === 'dead-lettered' ? '!' : '')),
    fates: async () => (await show()).history.flatMap(({ taken }) => taken?.fate ?? []),
    heard: async () => (await show()).state,
    undos: async () => (await show()).undos.map(({ data }) => data.name),
    retry: async (name) => call('retryCommands', { commandId: (await commandOf(name)).commandId }),
    skip: async (name) => call('skipCommand', { commandId: (await commandOf(name)).commandId, reason: 'checked' }),
    terminate: (more = {}) => call('terminate', { type: 'scripted', sagaId: 'k', reason: 'asked', ...more }),
    drain: () => drainWorker(engine, new AbortController().signal),
    start() {
      const controller = new AbortController();
      const ended = runWorker(engine, controller.signal);
      const stop = () => controller.abort() ?? ended;
      onTestFinished(stop);
      return stop;
    },
  };
}
