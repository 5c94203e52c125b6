// Test databases on MariaDB and MySQL, which take the tests' own SQL as it is written for PostgreSQL.
import mysql, { type TypeCast } from 'mysql2/promise';
import { onTestFinished } from 'vitest';
import { requireClient } from '../../scripts/mysql-server.js';
import { run } from '../../scripts/programs.js';
import type { TestClient, TestDatabase } from './database.js';
import { toMysql } from './to-mysql.js';

/** Values as pg gives them. */
const typeCast: TypeCast = (field, next) => {
  const value = next();
  if (value === null) return null;
  if (field.type === 'TINY' && field.length === 1) return Boolean(value);
  if (field.name === 'state' && /instances$/i.test(field.table)) return JSON.parse(String(value));
  return Buffer.isBuffer(value) ? value.toString() : value;
};

async function connect(url: string) {
  const connection = await mysql.createConnection({
    uri: url,
    multipleStatements: true,
    decimalNumbers: true,
    timezone: 'Z',
    typeCast,
  });
  // Tests cut connections on purpose; a query on a cut one still rejects.
  connection.on('error', () => {});
  await connection.query(`set sql_mode = concat(@@sql_mode, ',ANSI_QUOTES,PIPES_AS_CONCAT')`);
  return connection;
}

/** Ends every connection to a database, then runs a statement. */
async function disconnect(serverUrl: string, name: string, then: string) {
  const server = await connect(serverUrl);
  const [sessions] = await server.query('select id from information_schema.processlist where db = ?', [name]);
  // One may have ended by itself since.
  for (const { id } of sessions) await server.query('kill ?', [id]).catch(() => {});
  await server.query(then).finally(() => server.end());
}

export async function createMysqlDatabase(serverUrl: string, name: string): Promise<TestDatabase> {
  const url = Object.assign(new URL(serverUrl), { pathname: name }).href;
  const connections: mysql.Connection[] = [];
  onTestFinished(async () => {
    for (const connection of connections) connection.destroy();
    await disconnect(serverUrl, name, `drop database if exists ${name}`);
  });
  await disconnect(serverUrl, name, `create database ${name}`);

  async function client(): Promise<TestClient> {
    const connection = await connect(url);
    connections.push(connection);
    return {
      async query(sql, params) {
        const [result] = await connection.query(sql, params);
        return Array.isArray(result)
          ? { rows: result, rowCount: result.length }
          : { rows: [], rowCount: result.affectedRows };
      },
    };
  }

  const shared = await client();
  async function runScript(script: string) {
    const { hostname, port, username, password } = new URL(url);
    const flags = [
      '--no-defaults',
      '--protocol=tcp',
      `--host=${hostname}`,
      `--port=${port}`,
      `--user=${username}`,
      name,
    ];
    // The real client, which is what reads the DELIMITER lines.
    const running = run(await requireClient(), flags, { env: { MYSQL_PWD: decodeURIComponent(password) } });
    running.child.stdin.end(script);
    await running;
  }
  const refuseConnections = () => disconnect(serverUrl, name, `drop database ${name}`);
  return {
    url,
    runScript,
    refuseConnections,
    query: async (sql, params) => (await shared.query(toMysql(sql), params)).rows,
    client,
  };
}
