import { Readable } from 'node:stream';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, onTestFinished } from 'vitest';
import { httpApp } from '../../lib/control/http/app.js';
import { remoteControl } from '../../lib/control/http/client.js';
import { localControl } from '../../lib/control/local.js';
import { openApiDocument } from '../../lib/control/openapi.js';
import { openEngine } from '../../lib/runtime/startup/open-engine.js';
import { drainWorker, runWorker } from '../../lib/runtime/worker/worker.js';
import { createAppDatabase } from '../support/database.js';
import { shop } from './shop.app.js';

const document = openApiDocument();
const ajv = new Ajv2020({ allowUnionTypes: true, formats: { 'date-time': /^\d{4}-\d\d-\d\dT[\d:.]+Z$/ } });

/** Fails unless the OpenAPI document describes the response. */
export async function expectDocumented({ method, url }: Request, response: Response) {
  const path = new URL(url).pathname.replace(/(?<=\/consumers\/saga\/|\/sagas\/)[^/]+/, '{type}');
  const responses = document.paths[path]?.[method.toLowerCase()]?.responses;
  const { content } = responses?.[response.status] ?? document.components.responses.Problem;
  const type = response.headers.get('content-type').split(';')[0];
  const text = await response.clone().text();
  const described = content[type] ?? document.components.responses.Problem.content[type];
  const validate = ajv.compile(described.schema);
  if (!validate(type === 'text/plain' ? text : JSON.parse(text)))
    expect.unreachable(`${path}: ${ajv.errorsText(validate.errors)}`);
}

export const jsonLines = (events) => events.map((each) => `${JSON.stringify(each)}\n`).join('');

/** An event of the shop for instance `id`. Its own id is its note. */
export const on = (type, id, note, more = {}) => ({
  type,
  id: note,
  data: { id, note, ...more },
  ...(type === 'Paid' && { stream: 'payments' }),
});

export const DEAD_LETTERS = { 'saga.consumer.error-handler': 'dead-letter-key' };

/** The shop, operated through the client and the HTTP app, with every response checked against the document. */
export async function openShop({
  settings,
  database,
  options,
  type = 'order',
  made = shop(options, type),
  ...more
} = {}) {
  const db = database ?? (await createAppDatabase());
  const { app, world } = made;
  const engine = await openEngine(app, { database: db.url, settings, intent: 'deploy' });
  const stops = [];
  onTestFinished(async () => {
    await Promise.allSettled(stops.map((stop) => stop()));
    await engine.storage.close();
  });

  const api = httpApp(localControl(engine, more), { log: engine.log });
  async function send(request: Request) {
    const response = await api.fetch(request);
    await expectDocumented(request, response);
    return response;
  }
  const control = remoteControl('http://localhost', { fetch: send });
  const call = (name, input = {}) => control.call(name, input, 'ann');
  const publish = (...events) => control.publish(Readable.from([Buffer.from(jsonLines(events))]), 'events.jsonl');
  const drain = () => drainWorker(engine, new AbortController().signal);
  const show = (id) => call('instance', { type, id });

  return {
    db,
    engine,
    world,
    call,
    publish,
    drain,
    show,
    /** Calls an operation on the shop's saga type. */
    act: (name, input = {}) => call(name, { type, ...input }),
    request: (path, init?) => send(new Request(`http://localhost${path}`, init)),
    deliver: (...events) => publish(...events).then(drain),
    notes: async (id) => (await show(id)).state?.notes,
    status: async () => (await call('sagas')).items[0],
    fate: async (id) => (await call('explain', { id })).sagas[0],
    /** Runs workers until the result is called, or the test finishes. */
    start() {
      const controller = new AbortController();
      const ended = runWorker(engine, controller.signal);
      stops.push(() => controller.abort() ?? ended);
      return stops.at(-1);
    },
  };
}
