import mysql, { type Pool, type PoolConnection, type PoolOptions, type QueryError } from 'mysql2';
import { CONNECT_TIMEOUT, unavailable } from './driver.js';
import type { MysqlAddress } from './mysql-url.js';

export interface Connections {
  checkOut(): Promise<PoolConnection>;
  close(): Promise<void>;
}

function checkOut(pool: Pool): Promise<PoolConnection> {
  return new Promise((resolve, reject) => {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      reject(unavailable(new Error('no connection was free in time')));
    }, CONNECT_TIMEOUT);
    pool.getConnection((error, connection) => {
      clearTimeout(timer);
      if (error) reject(unavailable(error));
      else if (isLate) connection.release();
      else resolve(connection);
    });
  });
}

export function openConnections({ kind, readPassword, ...address }: MysqlAddress): Connections {
  const pool = mysql.createPool({
    ...address,
    connectTimeout: CONNECT_TIMEOUT,
    enableKeepAlive: true,
    timezone: 'Z',
    supportBigNumbers: true,
    flags: ['-LOCAL_FILES'],
  });
  // Without a listener, an idle connection's second error ends the process.
  pool.on('connection', (connection) => connection.on('error', () => {}));

  return {
    checkOut: () =>
      checkOut(pool).catch(async (error: Error) => {
        if (!readPassword || (error.cause as QueryError).code !== 'ER_ACCESS_DENIED_ERROR') throw error;
        // mysql2 has no hook for this, but copies these settings for each new connection.
        (pool.config as { connectionConfig: PoolOptions }).connectionConfig.password = await readPassword();
        return checkOut(pool);
      }),
    close: () => new Promise((resolve) => pool.end(() => resolve())),
  };
}
