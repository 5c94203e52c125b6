import type { Transaction } from '../../definition/saga-store.js';
import type { ImplementationOn } from '../assemble.js';
import type { CallLimits, EngineDatabase } from '../drivers/driver.js';
import type { Tables } from '../tables.js';
import { fromLines, type Received, type ReceivedName } from './lines.js';
import { render } from './names.js';
import { Parts } from './parts.js';
import { fromRaised } from './raised.js';

export type Implementation<Port> = ImplementationOn<Sql, Port>;

type Connection = Transaction & Pick<EngineDatabase, 'runLast'>;

/** The statement around a result's column. */
type Select = (column: string) => string;

const selectValue: Select = (column) => `select ${column} as result`;

/** Runs templates on one connection. Results travel as text, so no driver's type parsers affect them. */
export class Sql {
  readonly tables: Tables;
  readonly #connection: Connection;
  readonly #limits: CallLimits | undefined;
  readonly #commitsFirst: boolean;

  /** `commitsFirst` is for a pool whose server sends replies straight to this process. */
  constructor(connection: Connection, tables: Tables, limits?: CallLimits, commitsFirst = false) {
    this.#commitsFirst = commitsFirst;
    this.#connection = connection;
    this.tables = tables;
    this.#limits = limits;
  }

  /** For small results that must not need the schema, as splitting one does. */
  get unsplit(): Sql {
    return new Sql(this.#connection, this.tables);
  }

  /** `table` fills in `{{$table}}`. */
  async run(template: string, params: unknown[] = [], table?: string): Promise<unknown[]> {
    try {
      return ((await this.#connection.query(render(this.tables, template, table), params)) as { rows: unknown[] }).rows;
    } catch (error) {
      throw fromRaised(error);
    }
  }

  /** The value of one JSON expression. */
  async value<T>(expression: string, params: unknown[] = [], table?: string): Promise<T> {
    return this.#json(selectValue, expression, params, table);
  }

  /** Like `value`, for an expression that only reads. Whatever its size, a role that can only read gets it. */
  async read<T>(expression: string, params: unknown[]): Promise<T> {
    if (!this.#limits) return this.value(expression, params);
    return JSON.parse(await new Parts((...call) => this.run(...call), this.#limits).reread(expression, params));
  }

  /** The rows of a select, or of a write with `returning`. */
  async rows<Row>(template: string, params: unknown[] = [], table?: string): Promise<Row[]> {
    const select = (column: string): string => `with found as (${template}) select ${column} as result from found`;
    return this.#json(select, `coalesce(json_agg(found), '[]')`, params, table);
  }

  /** Calls one of the functions in sql/postgres that take their arguments as a JSON object. */
  call<T>(name: string, args: object): Promise<T> {
    return this.value(`{{${name}}}($1::text::jsonb)`, [JSON.stringify(args)]);
  }

  /** Like `call`, for a function that gives nothing and is the last statement of its transaction. */
  async callLast(name: string, args: object): Promise<void> {
    const { runLast } = this.#connection;
    if (!runLast) return this.call(name, args);
    await runLast(render(this.tables, `select {{${name}}}($1)`), [JSON.stringify(args)]).catch((error: unknown) =>
      Promise.reject(fromRaised(error)),
    );
  }

  /** Like `call`, for a function that takes locks and may give much: no lock is held while that is sent. */
  async claim<T>(name: string, args: object): Promise<T> {
    return JSON.parse((await this.claimText(name, args)) || 'null');
  }

  async claimText(name: string, args: object): Promise<string | null> {
    const params = [JSON.stringify(args)];
    if (!this.#commitsFirst) return this.#text(selectValue, `({{${name}}}($1::text::jsonb))::text`, params);
    const [row] = await this.run(`call {{call_and_commit}}({{'${name}'}}, $1::text::jsonb, null)`, params);
    return (row as { result: string | null }).result;
  }

  /** Calls a function that takes a JSON object and `texts`, and gives lines in the format `gives`. */
  async lines<Head, Name extends ReceivedName>(
    name: string,
    gives: Name,
    args: object,
    ...texts: string[]
  ): Promise<[Head, Received<Name>[]]> {
    const call = `{{${name}}}($1::text::jsonb${texts.map((_, index) => `, $${index + 2}::text`).join('')})`;
    return fromLines(gives, (await this.#text(selectValue, call, [JSON.stringify(args), ...texts])) as string);
  }

  async #json<T>(select: Select, json: string, params: unknown[], table?: string): Promise<T> {
    return JSON.parse((await this.#text(select, `(${json})::text`, params, table)) || 'null');
  }

  async #text(select: Select, text: string, params: unknown[], table?: string): Promise<string | null> {
    return this.#limits
      ? new Parts((...call) => this.run(...call, table), this.#limits).text(select, text, params)
      : ((await this.run(select(text), params, table))[0] as { result: string | null }).result;
  }
}
