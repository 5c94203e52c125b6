import * as z from 'zod';
import { isText, type Output, PUBLISH, ROUTES, type Route } from './routes.js';
import { Problem } from './schemas.js';

const id = z.union([z.string(), z.int()]).nullish();
const EventRecord = z.strictObject({
  type: z.string(),
  data: z.unknown().optional(),
  id,
  stream: id.describe('With a stream the event goes to the event store, without one to `capture`.'),
  metadata: z.record(z.string(), z.string()).nullish(),
});

function toSchema(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io });
  // The format says it all; zod adds a pattern of several lines.
  return JSON.parse(JSON.stringify(rest, (_key, value) => (value?.format ? { ...value, pattern: undefined } : value)));
}

function describeRequest({ method, path, input }: Route): object {
  const { properties = {}, required = [] } = toSchema(input, 'input');
  const inPath = (name: string): boolean => path.includes(`{${name}}`);
  const parameters = Object.entries(properties)
    .filter(([name]) => method === 'GET' || inPath(name))
    .map(([name, schema]) => ({
      name,
      in: inPath(name) ? 'path' : 'query',
      required: required.includes(name),
      schema,
    }));
  const body = Object.entries(input.shape).filter(([name]) => method === 'POST' && !inPath(name));
  if (body.length === 0) return { parameters };
  const schema = toSchema(z.strictObject(Object.fromEntries(body)), 'input');
  return {
    parameters,
    requestBody: { required: Boolean(schema.required), content: { 'application/json': { schema } } },
  };
}

function describeRoute(operationId: string, route: Route): object {
  const content = { [isText(route) ? 'text/plain' : 'application/json']: { schema: toSchema(route.output, 'output') } };
  const eventsFile = {
    'application/json': { schema: toSchema(z.array(EventRecord), 'input') },
    'application/x-ndjson': { schema: { type: 'string', description: 'One event on each line.' } },
  };
  return {
    operationId,
    summary: route.summary,
    ...(route === PUBLISH ? { requestBody: { required: true, content: eventsFile } } : describeRequest(route)),
    responses: {
      200: { description: 'Done', content },
      ...(route === ROUTES.health && { 503: { description: 'Down', content } }),
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

const ALL_ROUTES: [string, Route][] = Object.entries({ ...ROUTES, publish: PUBLISH });

export function openApiDocument(): Output<'openapi'> {
  const problem = { 'application/problem+json': { schema: toSchema(Problem, 'output') } };
  return {
    openapi: '3.1.0',
    info: { title: 'Sagaline control API', version: '1' },
    security: [{}, { token: [] }],
    paths: Object.fromEntries(
      ALL_ROUTES.map(([name, route]) => [route.path, { [route.method.toLowerCase()]: describeRoute(name, route) }]),
    ),
    components: {
      responses: { Problem: { description: 'An RFC 9457 problem', content: problem } },
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}

export function links(): Output<'links'> {
  const entries = ALL_ROUTES.map(([name, { path }]) => [
    name === 'links' ? 'self' : name,
    { href: path, templated: path.includes('{') },
  ]);
  return { _links: Object.fromEntries(entries) };
}
