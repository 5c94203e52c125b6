import { isProducer } from '../definition/app.js';
import { StartupError } from '../definition/errors.js';
import type { SchemaReport } from '../storage/port/startup.js';
import type { Engine } from './engine.js';

const MIGRATION_TIMEOUT = 10 * 60_000;

function fixFor({ app, settings, storage }: Engine): string {
  const mode = settings.storage.initializeSchema;
  if (isProducer(app))
    return 'A producer never creates it: start the app that has the sagas first, with the same table prefix.';
  if (mode === 'always' || (mode === 'embedded' && storage.embedded))
    return 'Run "sagaline migrate", or check the database URL and the table prefix.';
  return `saga.storage.initialize-schema is "${mode}", so apply the output of "sagaline schema" with your migration tool.`;
}

/** Migrates if that is allowed, and fails unless the schema is then fit to use. */
export async function prepareSchema(engine: Engine, mayChange: boolean): Promise<void> {
  const { app, settings, storage } = engine;
  const mode = settings.storage.initializeSchema;
  const migrates = mayChange && !isProducer(app) && (mode === 'always' || (mode === 'embedded' && storage.embedded));

  let report: SchemaReport = await storage.inspectSchema();
  if (migrates && report.missing.length > 0 && report.faults.length === 0) {
    await storage.transaction((tx) => tx.migrate(), MIGRATION_TIMEOUT);
    report = await storage.inspectSchema();
  }
  if (report.faults.length > 0) throw new StartupError(report.faults);

  // An app's own store may never touch the built-in tables; the probe finds out.
  const needed = { engine: true, instances: !app.store, locks: !isProducer(app) };
  const missing = report.missing.filter(({ kind }) => needed[kind]);
  if (missing.length > 0)
    throw new StartupError(missing.map(({ what }) => `The database lacks ${what}. ${fixFor(engine)}`));
}
