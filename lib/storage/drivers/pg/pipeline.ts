// Several statements in one round trip. They share one Sync, so after an error the server runs none of the rest.
import type pg from 'pg';

export interface Statement {
  readonly text: string;
  readonly values?: readonly string[];
}

type Callback = (error: Error | null | undefined, result?: unknown) => void;

/** What pg's types leave out of its `Query`. */
export interface Submitted extends pg.Submittable {
  callback?: Callback;
  query_timeout?: number;
  handleDataRow(): void;
  handleCommandComplete(message: { text: string }, connection: pg.Connection): void;
}

function write(connection: pg.Connection, statements: readonly Statement[], last: () => unknown): unknown {
  connection.stream.cork?.();
  try {
    for (const { text, values } of statements) {
      connection.parse({ text } as never, true);
      connection.bind({ values } as never, true);
      connection.execute({}, true);
    }
    return last();
  } finally {
    connection.stream.uncork?.();
  }
}

/** Of the client's own class: a pool that the caller passed in may be of another version of pg, or take no other. */
function newQuery(client: pg.PoolClient, config: pg.QueryConfig): Submitted {
  const { Query } = client.constructor as unknown as { Query: new (config: pg.QueryConfig) => Submitted };
  return new Query(config);
}

/** Statements whose rows nobody reads. `tags` gets the server's tag for each that it completes. */
export function pipeline(client: pg.PoolClient, statements: readonly Statement[], tags: string[] = []): Submitted {
  // The text is only for whatever traces pg.
  const query = newQuery(client, { text: statements[0]?.text ?? '' });
  query.submit = (connection) => write(connection, statements, () => connection.sync());
  query.handleCommandComplete = ({ text }) => void tags.push(text);
  query.handleDataRow = () => {};
  return query;
}

/** A query that is sent behind `first`, which give no rows. `onFirstDone` is called once they have all completed. */
export function behind(
  client: pg.PoolClient,
  first: readonly Statement[],
  config: pg.QueryConfig,
  onFirstDone: () => void,
): Submitted {
  const query = newQuery(client, config);
  const { submit, handleCommandComplete } = query;
  let left = first.length;
  query.submit = (connection) => write(connection, first, () => submit.call(query, connection));
  query.handleCommandComplete = (message, connection) => {
    if (left === 0) handleCommandComplete.call(query, message, connection);
    else if (--left === 0) onFirstDone();
  };
  return query;
}
