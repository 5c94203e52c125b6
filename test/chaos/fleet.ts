import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Link, openLink } from './link.js';
import type { Stage } from './stage.js';
import { bundle, type Source } from './version.js';
import type { Order, Report, WorkerOptions } from './worker.js';

const HOUR = 3_600_000;
/** Taken in turn, so that any three workers in a row disagree. */
const CLOCK_OFFSETS = [-7 * HOUR, 5 * HOUR, 0];
const TRACED_ONE_IN = 5;

export interface Worker {
  readonly child: ChildProcess;
  readonly link: Link;
  readonly exited: Promise<unknown>;
  isReady: boolean;
}

/** Worker processes. One that exits is replaced, with the latest release. */
export class Fleet {
  readonly workers = new Set<Worker>();
  size: number;
  /** Is given each worker before it has reached the database. */
  onStart?: (worker: Worker) => void;
  readonly #source: Source;
  readonly #stage: Stage;
  readonly #random;
  #callFaults = 0;
  #started = 0;
  #script: string;
  #keeping: Promise<void>;

  constructor(stage: Stage, size: number, source: Source = stage.version) {
    this.#source = source;
    this.#stage = stage;
    this.#random = stage.random.fork();
    this.size = size;
  }

  get ready(): Worker[] {
    return [...this.workers].filter(({ isReady }) => isReady);
  }

  async start(): Promise<void> {
    this.#script = await bundle('worker', this.#source, this.#stage.folder);
    // A frozen worker cannot notice that the runner has gone.
    process.on('exit', () => {
      for (const { child } of this.workers) child.kill('SIGKILL');
    });
    this.#keeping = this.#keepSize();
    await this.#stage.until('the workers to start', () => this.ready.length >= this.size);
  }

  setCallFaults(callFaults: number): void {
    this.#callFaults = callFaults;
    for (const { child } of this.workers) child.send({ callFaults } satisfies Order, () => {});
  }

  /** Each worker's memory, after a collection. */
  measure(): Promise<{ rss: number; heap: number }[]> {
    return Promise.all(
      this.ready.map(async ({ child }) => {
        child.send({ measure: true } satisfies Order);
        return (await once(child, 'message'))[0];
      }),
    );
  }

  async stop(): Promise<void> {
    this.size = 0;
    await this.#keeping;
    await Promise.all([...this.workers].map(({ child, exited }) => child.kill('SIGKILL') && exited));
  }

  /** Has each worker stop cleanly in turn, as a rolling deploy does. */
  async leave(): Promise<void> {
    this.size = 0;
    await this.#keeping;
    for (const worker of this.workers) {
      // It has no handler for the signal at first, and then just ends.
      worker.child.kill('SIGTERM');
      await this.#stage.until('a worker to leave', () => !this.workers.has(worker));
    }
  }

  async #keepSize(): Promise<void> {
    while (this.size > 0) {
      if (this.workers.size < this.size) await this.#add();
      await sleep(50);
    }
  }

  async #add(): Promise<void> {
    const stage = this.#stage;
    const random = this.#random;
    const link = await openLink(stage.server);
    const options: WorkerOptions = {
      dialect: stage.options.dialect,
      url: link.url,
      build: { ...stage.build(random.chance(stage.options.ownStores)), by: this.#source.name },
      seed: random.between(0, 2 ** 31 - 1),
      clockOffset: CLOCK_OFFSETS[this.#started++ % CLOCK_OFFSETS.length],
      isTraced: this.#started % TRACED_ONE_IN === 1,
      callFaults: this.#callFaults,
      onlyCalls: stage.options.onlyCalls,
    };
    if (options.clockOffset !== 0) stage.count('conditions', 'workers with a clock hours off');
    if (options.isTraced) stage.count('conditions', 'workers with tracing');
    if (options.build.hasOwnStore) stage.count('conditions', 'workers with their own store');

    const child = fork(this.#script, [JSON.stringify(options)], {
      execArgv: ['--expose-gc'],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    let output = '';
    child.stderr.on('data', (chunk) => {
      output += chunk;
    });
    const exited = once(child, 'close').then(([code]) => {
      if (code) stage.violate('error', `A worker crashed: ${output.slice(0, 1000)} … ${output.slice(-500)}`);
      this.workers.delete(worker);
      link.close();
    });
    const worker: Worker = { child, link, exited, isReady: false };
    child.on('message', (report: Report) => {
      if ('isReady' in report) worker.isReady = true;
      if ('fault' in report) stage.count('callFaults', report.fault);
      if ('froze' in report) stage.count('conditions', `${report.froze} handlers that outlived their lease`);
      if ('error' in report) stage.violate('error', report.error);
    });
    this.workers.add(worker);
    this.onStart?.(worker);
  }
}
