import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { sharedProcesses } from './test/support/shared-processes.js';
import { SlowestFirst } from './test/support/slowest-first.js';
import { SummaryReporter } from './test/support/summary-reporter.js';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const MYSQL_ONLY = 'test/mysql/*.test.ts';

// It installs the package twice, which takes minutes: npm run test:install
const INSTALL = 'test/cli/install.test.ts';

const ON_EVERY_SERVER = [
  'test/storage/contract.test.ts',
  'test/{runtime,processes,upgrade}/**/*.test.ts',
  'test/control/{actions,erase,patch,inspection,operators-view,second-keys,selections}.test.ts',
  'test/replay/{everywhere,fit}.test.ts',
  'test/dashboard/incident.test.ts',
  MYSQL_ONLY,
];

/** A project is named for the server that it runs on. */
function project(name: string, include: string[], exclude: string[]) {
  return { extends: true as const, test: { name, include, exclude, globalSetup: 'test/support/global-setup.ts' } };
}

export default defineConfig({
  resolve: {
    alias: [
      { find: /^sagaline$/, replacement: source('lib/index.ts') },
      { find: /^sagaline\/testing$/, replacement: source('lib/testing/index.ts') },
    ],
  },
  test: {
    projects: [
      project(
        'postgres',
        ['test/**/*.test.ts'],
        process.env.SAGALINE_TEST_INSTALL ? [MYSQL_ONLY] : [MYSQL_ONLY, INSTALL],
      ),
      project(process.env.SAGALINE_TEST_MYSQL ? 'mysql' : 'mariadb', ON_EVERY_SERVER, [
        'test/runtime/*/{embedded,rest-between-pages,poll-cost}.test.ts',
        'test/processes/memory.test.ts',
      ]),
    ],
    sequence: { sequencer: SlowestFirst },
    // Tests wait on leases and servers for a third of their time, so two cores have room for three.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    reporters: ['default', new SummaryReporter()],
    // A new process for each file would spend a second on loading the same packages.
    isolate: false,
    pool: sharedProcesses,
    setupFiles: 'test/support/fresh-start.ts',
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 }, requireAssertions: true },
    env: { SAGALINE_LOG_LEVEL: 'silent' },
  },
});
