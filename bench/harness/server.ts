import { randomBytes } from 'node:crypto';
import type { Database, Dialect } from './dialect.js';

/** A database server, and the scratch databases that the benchmark has on it. It touches no others. */
export class Server {
  readonly dialect: Dialect;
  readonly #admin: Database;
  readonly #scratch = new Set<string>();
  /** Filled databases by what they hold, kept so that later rounds need only copy them. */
  readonly originals = new Map<string, string>();

  constructor(dialect: Dialect, admin: Database) {
    this.dialect = dialect;
    this.#admin = admin;
  }

  async version(): Promise<string> {
    const [row] = await this.#admin.query<{ version: string }>('select version() as version');
    return String(row?.version);
  }

  async create(original?: string): Promise<string> {
    const name = `sagaline_bench_${randomBytes(6).toString('hex')}`;
    this.#scratch.add(name);
    await this.dialect.create(this.#admin, name, original);
    return name;
  }

  open(name: string): Promise<Database> {
    return this.dialect.open(Object.assign(new URL(this.#admin.url), { pathname: name }).href);
  }

  async drop(name: string): Promise<void> {
    await this.dialect.drop(this.#admin, name);
    this.#scratch.delete(name);
  }

  async close(): Promise<void> {
    for (const name of this.#scratch) await this.drop(name);
    await this.#admin.close();
  }
}
