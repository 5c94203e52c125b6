import type { Reporter, TestModule } from 'vitest/node';

/** Names what was skipped, which fails the run in CI, and ends the output with the totals. */
export class SummaryReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], unhandledErrors: readonly unknown[]) {
    const tests = (state: 'passed' | 'failed' | 'skipped') =>
      modules.flatMap((module) => [...module.children.allTests(state)]);
    const skipped = tests('skipped');
    const suites = new Set(
      skipped.map(
        ({ module, parent }) => `${module.relativeModuleId}${parent.type === 'suite' ? ` > ${parent.fullName}` : ''}`,
      ),
    );
    if (suites.size > 0) console.log(`Tests were skipped in:\n${[...suites].map((suite) => `  ${suite}\n`).join('')}`);

    const refused = process.env.CI === 'true' ? skipped.length : 0;
    if (refused > 0) {
      console.log('In CI a skipped test counts as failed.');
      process.exitCode = 1;
    }
    const brokenFiles = modules.filter(
      (module) => !module.ok() && [...module.children.allTests('failed')].length === 0,
    );
    const failed = tests('failed').length + brokenFiles.length + unhandledErrors.length + refused;
    console.log(`${tests('passed').length} passed, ${failed} failed`);
  }
}
