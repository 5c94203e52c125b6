// Several statements in one round trip. They share one Sync, so after an error the server runs none of the rest.
import type pg from 'pg';

export interface Statement {
  readonly text: string;
  readonly values?: readonly string[];
}

type Callback = (error: Error | null | undefined, result?: unknown) => void;

/** What pg asks of a query that it did not make. */
export interface Submitted extends pg.Submittable {
  callback?: Callback;
  query_timeout?: number;
  handleCommandComplete(message: { text: string }, connection: pg.Connection): void;
}

function write(connection: pg.Connection, statements: readonly Statement[], last: () => unknown): unknown {
  connection.stream.cork();
  try {
    for (const { text, values } of statements) {
      connection.parse({ text } as never, true);
      connection.bind({ values } as never, true);
      connection.execute({}, true);
    }
    return last();
  } finally {
    connection.stream.uncork();
  }
}

/** Statements whose rows nobody reads. */
export class Pipeline implements Submitted {
  callback: Callback = () => {};
  /** The server's tag for each statement that it has completed. */
  readonly tags: string[] = [];
  readonly #statements: readonly Statement[];

  constructor(statements: readonly Statement[]) {
    this.#statements = statements;
  }

  submit(connection: pg.Connection): void {
    write(connection, this.#statements, () => connection.sync());
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.tags.push(text);
  }

  handleDataRow(): void {}

  handleError(error: Error): void {
    this.callback(error);
  }

  handleReadyForQuery(): void {
    this.callback(null);
  }
}

/** A query that is sent behind `first`, which give no rows. `onFirstDone` is called once they have all completed. */
export function behind(
  client: pg.PoolClient,
  first: readonly Statement[],
  config: pg.QueryConfig,
  onFirstDone: () => void,
): Submitted {
  // The client's own class, since a pool that the caller passed in may be of another version of pg.
  const { Query } = client.constructor as unknown as { Query: new (config: pg.QueryConfig) => Submitted };
  const query = new Query(config);
  const { submit, handleCommandComplete } = query;
  let left = first.length;
  query.submit = (connection) => write(connection, first, () => submit.call(query, connection));
  query.handleCommandComplete = (message, connection) => {
    if (left === 0) handleCommandComplete.call(query, message, connection);
    else if (--left === 0) onFirstDone();
  };
  return query;
}
