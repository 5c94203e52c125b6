export interface Database {
  readonly url: string;
  query<Row>(sql: string, params?: unknown[]): Promise<Row[]>;
  close(): Promise<void>;
}

/** All that the harness and the Sagaline runs know about a kind of database server. */
export interface Dialect {
  /** Matches the `--database` URLs that are its own. */
  readonly scheme: RegExp;
  readonly defaultPort: number;
  /** Starts a durable server that ends with this process, and gives its URL. */
  start(): Promise<string>;
  open(url: string): Promise<Database>;
  /** Makes an empty database, or a copy of one that nothing is connected to. */
  create(server: Database, name: string, original?: string): Promise<void>;
  drop(server: Database, name: string): Promise<void>;
  /** Does the upkeep that loading data has left due, so that none of it falls into the timing. */
  settle(database: Database): Promise<void>;
}
