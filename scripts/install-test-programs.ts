// Installs what the dashboard's and the DDL templates' tests need. Where it cannot, those tests are skipped and say so.
import { existsSync } from 'node:fs';
import { canInstallFromDebian, findChromium, findDirectoryOf, installFromDebian, jarOf } from './programs.js';

const found = {
  chromium: findChromium(),
  'default-jre-headless': findDirectoryOf('java'),
  'libh2-java': existsSync(jarOf('h2')),
  'libhsqldb-java': existsSync(jarOf('hsqldb')),
};
const missing = Object.entries(found).flatMap(([name, isThere]) => (isThere ? [] : name));

if (missing.length > 0 && canInstallFromDebian())
  await installFromDebian(...missing).catch(({ message }: Error) => console.error(message));
