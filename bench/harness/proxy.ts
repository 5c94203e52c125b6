import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { serve } from './serve.js';

export interface Upstream {
  readonly host: string;
  readonly port: number;
  readonly delayMs: number;
}

let roundTrips = 0;

/** Delays each request, and counts a round trip whenever the client speaks after the server has. */
function relay(client: Socket, { host, port, delayMs }: Upstream): void {
  const server = connect({ host, port, noDelay: true });
  let isAnswered = true;
  client.on('data', (chunk) => {
    if (isAnswered) roundTrips++;
    isAnswered = false;
    setTimeout(() => server.write(chunk), delayMs);
  });
  server.on('data', (chunk) => {
    isAnswered = true;
    client.write(chunk);
  });
  client.on('close', () => setTimeout(() => server.end(), delayMs)).on('error', () => {});
  server.on('close', () => client.end()).on('error', () => {});
}

serve({
  async listen(upstream: Upstream): Promise<number> {
    const proxy = createServer({ noDelay: true }, (client) => relay(client, upstream)).listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    return (proxy.address() as AddressInfo).port;
  },
  roundTrips: (): number => roundTrips,
});
