import { schemaScript as mysql } from './mysql/schema.js';
import { schemaScript as postgresql } from './postgres/schema.js';
import type { Tables } from './tables.js';
import { templateScript } from './templates/schema.js';

/** The DDL that `sagaline schema` prints, by dialect. */
export const SCHEMA_SCRIPTS = {
  postgresql,
  mysql,
  mariadb: mysql,
  sqlserver: (tables) => templateScript('sqlserver', tables),
  h2: (tables) => templateScript('h2', tables),
  hsqldb: (tables) => templateScript('hsqldb', tables),
} satisfies Record<string, (tables: Tables) => string>;

export type Dialect = keyof typeof SCHEMA_SCRIPTS;
