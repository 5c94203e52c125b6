import { ForksPoolWorker, type PoolRunnerInitializer, type WorkerRequest } from 'vitest/node';

/** These leave behind what fresh-start.ts cannot undo: the timers of functions that they "killed", or a mocked module. */
const LEAVES_TRACES = /\/test\/(aws\/waker\/|chaos\/|runtime\/consuming\/rest-between-pages)/;

class SharedProcess extends ForksPoolWorker {
  override readonly name = 'shared-processes';
  #isClean = true;

  override send(message: WorkerRequest) {
    if (message.type === 'run' && message.context.files.some(({ filepath }) => LEAVES_TRACES.test(filepath)))
      this.#isClean = false;
    super.send(message);
  }

  canReuse() {
    return this.#isClean;
  }
}

/** A process runs one test file after another, until one leaves traces in it. */
export const sharedProcesses: PoolRunnerInitializer = {
  name: 'shared-processes',
  createPoolWorker: (options) => new SharedProcess(options),
};
