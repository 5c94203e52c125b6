import { rmSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Control } from '../../lib/control/control.js';
import type { Input, Output, RouteName } from '../../lib/control/routes.js';
import type { App, Connection } from '../../lib/index.js';
import type { Engine } from '../../lib/runtime/engine/engine.js';
import { type Build, type Timing, tableOf } from './app.js';
import { DIALECTS, type Dialect, type DialectName, type Server, type Witness } from './dialect.js';
import { Provider } from './provider.js';
import { Random } from './random.js';
import { Acknowledged, type Observed } from './record.js';
import type { Rule, Violation } from './verdict.js';
import { CURRENT, type Version } from './version.js';

/** How long anything may stand still before that counts as a violation. */
export const PATIENCE = 90_000;

/** How many violations are printed as they happen. */
const MAX_TOLD = 50;

export interface StageOptions {
  readonly dialect: DialectName;
  readonly seed: number;
  readonly timing: Timing;
  /** The share of workers that save through the app's own store. */
  readonly ownStores: number;
  readonly hasQueue: boolean;
  /** How many at first. One more may join, and all but two may leave. */
  readonly workers: number;
  /** How many command handlers a worker runs at once. */
  readonly slots?: number;
  /** Faults in a worker's calls strike only those whose SQL has this text. */
  readonly onlyCalls?: string;
  /** The share of lively instances that send legs. With 0, the app has only what the first release can run. */
  readonly trips: number;
  /** Of Sagaline. It creates the schema, and the operator and the first producers and workers use it. */
  readonly version?: Version;
  onProgress?(line: string): void;
  /** Is told of those that are seen before the checker runs. */
  onViolation?(violation: Violation): void;
}

type Counts = Record<string, number>;

/** What the actors of one round share: the database, the operator's way in, and the record. */
export class Stage {
  readonly options: StageOptions;
  readonly dialect: Dialect;
  readonly random: Random;
  readonly acknowledged = new Acknowledged();
  readonly violations: Violation[] = [];
  readonly counts = { faults: {} as Counts, callFaults: {} as Counts, conditions: {} as Counts };
  readonly version: Version;
  /** For the round's own files. */
  folder: string;
  provider: Provider;
  server: Server;
  witness: Witness;
  engine: Engine;
  /** For `waitFor` and `find`. */
  reader: { connection: Connection; sagas: App['sagas'] };
  release = 0;
  /** Set for a stack on demand, which producers must wake. */
  wakeQueue: string | undefined;
  #control: Control;

  constructor(options: StageOptions) {
    this.options = options;
    this.dialect = DIALECTS[options.dialect];
    this.version = options.version ?? CURRENT;
    this.random = new Random(options.seed);
  }

  async open(): Promise<void> {
    this.folder = await mkdtemp(join(tmpdir(), 'sagaline-chaos-'));
    process.once('exit', () => rmSync(this.folder, { recursive: true, force: true }));
    await writeFile(this.#deathsFile, '');
    await mkdir(this.#providerFolder);
    this.provider = new Provider(this.#providerFolder);
    this.server = await this.dialect.startServer();
    this.witness = this.dialect.witness(this.server.url);
    this.engine = await this.deploy(0);
    this.#control = this.version.localControl(this.engine);
    const app = this.version.chaosApp(this.build());
    this.reader = { connection: await this.version.connect(app, { database: this.server.url }), sagas: app.sagas };
    await this.witness.watch();
  }

  async close(): Promise<void> {
    await this.server?.stop();
    await Promise.all([this.engine?.storage.close(), this.reader?.connection.close(), this.witness?.close()]);
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }

  get #deathsFile(): string {
    return join(this.folder, 'deaths.jsonl');
  }

  get #providerFolder(): string {
    return join(this.folder, 'provider');
  }

  async collect(): Promise<Observed> {
    const lines = (await readFile(this.#deathsFile, 'utf8')).split('\n').slice(0, -1);
    const deaths = lines.map((line) => JSON.parse(line));
    return { ...(await this.witness.collect()), deaths, calls: this.provider.takeCalls() };
  }

  build(hasOwnStore = false, release = this.release): Build {
    return {
      release,
      hasOwnStore,
      hasQueue: this.options.hasQueue,
      slots: this.options.slots,
      hasPool: this.dialect.hasPool,
      timing: this.options.timing,
      book: this.dialect.book,
      deathsFile: this.#deathsFile,
      providerFolder: this.options.trips > 0 ? this.#providerFolder : undefined,
    };
  }

  async deploy(release: number): Promise<Engine> {
    const { openEngine, chaosApp } = this.version;
    const engine = await openEngine(chaosApp(this.build(false, release)), {
      database: this.server.url,
      intent: 'deploy',
    });
    this.release = release;
    return engine;
  }

  async deployNext(): Promise<void> {
    await (await this.persist(() => this.deploy(this.release + 1))).storage.close();
    if (this.options.trips === 0) return;
    // It fails if the app's `migrate` has not run.
    const table = tableOf(this.release);
    await this.persist(() => this.witness.once(table, (tx) => tx.query(`select n from ${table}`).then(() => false)));
  }

  /** Like `call`, with the latest release's code. */
  async callInForce<Name extends RouteName>(name: Name, input: Input<Name>): Promise<Output<Name> | undefined> {
    const { openEngine, chaosApp, localControl } = this.version;
    const options = { database: this.server.url, intent: 'inspect', sendWake: this.engine.sendWake } as const;
    const engine = await this.persist(() => openEngine(chaosApp(this.build()), options));
    return this.call(name, input, localControl(engine)).finally(() => engine.storage.close());
  }

  /** An operator's call, made again through any outage. Undefined if it was refused, as when a message has moved on. */
  call<Name extends RouteName>(
    name: Name,
    input: Input<Name>,
    control = this.#control,
  ): Promise<Output<Name> | undefined> {
    return this.persist(() =>
      control.call(name, input, 'chaos').catch((error) => {
        if (['conflict', 'not-found', 'optimistic-lock'].includes(error.code)) return undefined;
        if (error.code !== 'database-unavailable') this.violate('error', `${name} failed: ${error.stack}`);
        throw error;
      }),
    );
  }

  async persist<T>(work: () => Promise<T>): Promise<T> {
    for (const giveUpAt = Date.now() + PATIENCE; ; await sleep(100)) {
      try {
        return await work();
      } catch (error) {
        if (Date.now() > giveUpAt) throw error;
      }
    }
  }

  async until(what: string, isMet: () => boolean | Promise<boolean>): Promise<void> {
    for (const giveUpAt = Date.now() + PATIENCE; !(await isMet()); await sleep(20))
      if (Date.now() > giveUpAt) throw new Error(`Gave up waiting for ${what}. ${this.violations[0]?.text ?? ''}`);
  }

  count(group: keyof Stage['counts'], name: string): void {
    this.counts[group][name] = (this.counts[group][name] ?? 0) + 1;
  }

  violate(rule: Rule, text: string): void {
    if (this.violations.push({ rule, text }) <= MAX_TOLD) this.options.onProgress?.(`VIOLATION ${rule}: ${text}`);
    this.options.onViolation?.({ rule, text });
  }
}
