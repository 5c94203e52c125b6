import mysql from 'mysql2/promise';
import { startMysql } from '../../scripts/mysql-server.js';
import type { Database, Dialect } from './dialect.js';

const TABLES = 'select table_name as name from information_schema.tables where table_schema = ?';

export const mariadb: Dialect = {
  scheme: /^(mysql|mariadb):\/\//,
  defaultPort: 3306,
  start: async () => (await startMysql('mariadb', { durable: true })).url,

  async open(url: string): Promise<Database> {
    const connection = await mysql.createConnection({ uri: url, multipleStatements: true });
    connection.on('error', () => {});
    return {
      url,
      query: async (sql, params) => (await connection.query(sql, params))[0] as never,
      close: () => connection.end(),
    };
  },

  async create(server: Database, name: string, original?: string): Promise<void> {
    await server.query(`create database ${name}; use ${name}`);
    if (!original) return;
    for (const { name: table } of await server.query<{ name: string }>(TABLES, [original])) {
      await server.query(
        `create table ${table} like ${original}.${table}; insert into ${table} select * from ${original}.${table}`,
      );
    }
    const procedures = 'select routine_name as name from information_schema.routines where routine_schema = ?';
    for (const { name: procedure } of await server.query<{ name: string }>(procedures, [original])) {
      const [row] = await server.query<Record<string, string>>(`show create procedure ${original}.${procedure}`);
      await server.query(String(row?.['Create Procedure']));
    }
    // The copy is written out now, so that none of that falls into the timing.
    const copied = await server.query<{ name: string }>(TABLES, [name]);
    await server.query(`flush tables ${copied.map((table) => table.name)} for export; unlock tables`);
  },

  async drop(server: Database, name: string): Promise<void> {
    await server.query(`drop database if exists ${name}`);
  },

  // Only copies are timed, and `create` settles those.
  settle: async () => {},
};
