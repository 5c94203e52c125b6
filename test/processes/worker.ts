// A worker process. A message's note says how its handler misbehaves.
import { writeSync } from 'node:fs';
import bank from '../../examples/bank/sagaline.app.js';
import { connect } from '../../lib/index.js';
import { Do, recorderApp } from '../support/recorder.js';
import { toMysql } from '../support/to-mysql.js';
import { mysqlBank } from './mysql-bank.js';

const { database, settings, hooks, app, freezes } = JSON.parse(process.argv[2]);
const isMysql = database.startsWith('mysql');

function misbehave(note) {
  if (note.endsWith('kill')) process.kill(process.pid, 'SIGKILL');
  if (note === 'freeze' && freezes) {
    writeSync(1, 'frozen\n');
    process.kill(process.pid, 'SIGSTOP');
  }
}

function on(note, ctx) {
  if (note.startsWith('send ')) return ctx.send(Do({ note: note.slice(5) }));
  if (note.startsWith('schedule ')) return ctx.schedule('timeout', 0, { data: note.slice(9) });
  if (note === 'freeze') ctx.send(Do({ note: 'after the freeze' }));
  misbehave(note);
}

async function run(note, ctx) {
  const insert = 'insert into booked values ($1, $2)';
  await ctx.db.query(isMysql ? toMysql(insert) : insert, [note, ctx.attempt]);
  misbehave(note);
}

const connection = await connect(app === 'bank' ? (isMysql ? mysqlBank : bank) : recorderApp({ ...hooks, on, run }), {
  database,
  settings,
});
await connection.run().catch((error) => writeSync(1, `${error.code}\n`));
await connection.close();
