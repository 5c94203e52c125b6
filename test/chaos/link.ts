import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** One worker's way to the database. */
export interface Link {
  readonly url: string;
  /** Holds up each piece of data, both ways, for this many milliseconds. */
  delay: number;
  readonly connections: number;
  /** Ends every connection on the worker's side. What it had already sent still arrives. */
  cut(): void;
  close(): void;
}

const ignore = () => {};

export async function openLink(databaseUrl: string): Promise<Link> {
  const { hostname, port } = new URL(databaseUrl);
  const clients = new Set<Socket>();

  function forward(from: Socket, to: Socket): void {
    let queue: Promise<unknown> = Promise.resolve();
    const inTurn = (action: () => void) => {
      const waited = link.delay > 0 && sleep(link.delay);
      queue = queue.then(() => waited).then(action);
    };
    from.on('data', (chunk) => inTurn(() => to.write(chunk)));
    from.on('close', () => inTurn(() => to.end())).on('error', ignore);
  }

  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: hostname, port: Number(port), noDelay: true });
    clients.add(client.on('close', () => clients.delete(client)));
    forward(client, server);
    forward(server, client);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');

  const link: Link = {
    url: Object.assign(new URL(databaseUrl), { port: (proxy.address() as AddressInfo).port }).href,
    delay: 0,
    get connections() {
      return clients.size;
    },
    cut() {
      for (const client of clients) client.destroy();
    },
    close() {
      proxy.close();
      link.cut();
    },
  };
  return link;
}
