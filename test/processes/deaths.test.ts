import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { partitionOf } from '../../lib/delivery/partition.js';
import { createAppDatabase, describePostgres, describeServer } from '../support/database.js';
import { openRecorder, outbox, undelivered } from '../support/engine.js';
import { began } from '../support/recorder.js';

const settings = { 'saga.consumer.lease-timeout': '1s', 'saga.deadlines.lease-timeout': '1s' };
let folder: string;

beforeAll(async () => {
  await mkdir('.cache', { recursive: true });
  folder = await mkdtemp('.cache/deaths-');
  await build({
    entryPoints: ['test/processes/steered-worker.ts'],
    outdir: folder,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    splitting: true,
  });
});

afterAll(() => rm(folder, { recursive: true }));

async function setUp(extraSettings = {}) {
  const db = await createAppDatabase();
  const app = await openRecorder(db, {}, settings);
  const send = (...notes) => app.publish(notes.map((note) => began(note, `send ${note}`)));

  function startWorker() {
    const child = spawn(process.execPath, [
      `${folder}/steered-worker.js`,
      JSON.stringify({ database: db.url, settings: { ...settings, ...extraSettings } }),
    ]);
    onTestFinished(() => void child.kill('SIGKILL'));
    const exited = once(child, 'close');
    const worker = {
      lines: [],
      stderr: '',
      exited,
      tell: (order) => child.stdin.write(`${order}\n`),
      says: (...lines) => expect.poll(() => worker.lines).toEqual(expect.arrayContaining(lines)),
      kill: () => child.kill('SIGKILL') && exited,
    };
    createInterface(child.stdout).on('line', (line) => worker.lines.push(line));
    child.stderr.on('data', (text) => {
      worker.stderr += text;
    });
    return worker;
  }

  /** Kills a worker while these commands run, each at its first attempt. */
  async function dieDuring(...notes) {
    const worker = startWorker();
    await worker.says(...notes.map((note) => `${note} starts attempt 1`));
    await worker.kill();
  }
  return { db, app, send, startWorker, dieDuring };
}

describeServer('a death', () => {
  it('leaves commands at full speed the first time, and is charged to nobody the second', async () => {
    const { db, send, startWorker, dieDuring } = await setUp();
    await send('a', 'b');
    await dieDuring('a', 'b');
    await dieDuring('a', 'b');

    const worker = startWorker();
    await expect.poll(() => worker.lines.filter((line) => line.includes('starts'))).toHaveLength(1);
    worker.tell('finish a');
    worker.tell('finish b');

    await expect.poll(() => outbox(db)).toEqual([]);
    const runs = worker.lines.filter((line) => /^[ab] /.test(line)).map((line) => line.slice(2));
    expect(runs).toEqual(['starts attempt 1', 'ends', 'starts attempt 1', 'ends']);
  });
});

describePostgres('a command that runs alone', () => {
  it('has no other command or saga handler beside it', async () => {
    const { db, app, send, startWorker, dieDuring } = await setUp();
    await send('slow');
    await dieDuring('slow');
    await dieDuring('slow');
    const worker = startWorker();
    await worker.says('slow starts attempt 1');

    // Only a handler that the gate holds back keeps its claim through a renewal without a word.
    await app.publish(began('k', 'event'));
    await db.query(`insert into sagaline_outbox (id, saga_type, saga_id, type, data, metadata, sent_at, due_at)
      values ('c', 'recorder', 'other', 'Do', '{"note":"quick"}', '{}', now(), now())`);
    await expect
      .poll(() => db.query(`select from sagaline_outbox where id = 'c' and due_at > sent_at + interval '1.5 seconds'`))
      .toHaveLength(1);
    const before = worker.lines.length;
    worker.tell('finish slow');

    await worker.says('saga event', 'quick starts attempt 1');
    expect(worker.lines.slice(before - 1, before + 1)).toEqual(['slow starts attempt 1', 'slow ends']);
  });

  it.each(['rejection', 'exception'])(
    "is not charged for an earlier command's stray %s, but is for its own",
    async (kind) => {
      const { db, send, startWorker } = await setUp();
      await send('slow');
      const first = startWorker();
      await first.says('slow starts attempt 1');
      await first.kill();
      // As if it had died once more, and its claim had not run out yet.
      await db.query(`update sagaline_outbox set suspect = true, running = true, due_at = now() + interval '1 hour'`);
      await send('neighbour');
      const second = startWorker();
      await second.says('neighbour starts attempt 1');
      second.tell('finish neighbour');
      await expect.poll(() => outbox(db)).toHaveLength(1);
      await db.query('update sagaline_outbox set due_at = now()');
      await second.says('slow starts attempt 1');

      second.tell(`${kind} neighbour`);

      expect(await second.exited).toEqual([1, null]);
      expect(second.stderr).toContain('left by neighbour');
      const third = startWorker();
      await third.says('slow starts attempt 1');
      third.tell(`${kind} slow`);
      await third.exited;
      startWorker();
      await expect.poll(() => outbox(db)).toMatchObject([{ attempts: 1, error: expect.stringContaining('died') }]);
    },
  );
});

describePostgres('a saga handler that runs alone', () => {
  it('waits for a running command, and so is not charged for its kill', async () => {
    const { db, app, send, startWorker } = await setUp();
    await send('slow');
    const worker = startWorker();
    await worker.says('slow starts attempt 1');
    await db.query(`insert into sagaline_undelivered (saga_type, saga_id, partition, message_id, type, topic, position, data, metadata, time, due_at, deadly)
      select saga_type, 'slow', partition, 'm', 'Noted', 'capture', 99, '{"id":"slow","note":"suspect"}', '{}', now(), now(), true
      from saga_instances, (values (${partitionOf('slow', 16)})) p (partition)`);
    const [{ since }] = await db.query('select now()::text as since');
    await expect
      .poll(() =>
        db.query(`select from sagaline_outbox where due_at > $1::timestamptz + interval '1.5 seconds'`, [since]),
      )
      .toHaveLength(1);

    worker.tell('finish slow');

    await expect.poll(() => undelivered(db)).toEqual([]);
    expect(worker.lines.slice(-2)).toEqual(['slow ends', 'saga suspect']);
    expect(await app.seen('slow')).toEqual(['send slow', 'suspect']);
  });
});

describeServer('a group with max-in-flight', () => {
  it("keeps to it across processes, and gets a killed one's room back", async () => {
    const { db, send, startWorker } = await setUp({
      'saga.consumer.lease-timeout': '3s',
      'commands.groups.Do.max-in-flight': 2,
    });
    const notes = ['a', 'b', 'c', 'd', 'e', 'f'];
    const startedBy = (...workers) => workers.flatMap(({ lines }) => lines.filter((line) => line.includes(' starts ')));
    await send(...notes);
    const doomed = startWorker();
    await expect.poll(() => startedBy(doomed)).toHaveLength(2);
    const others = [startWorker(), startWorker()];
    await expect.poll(() => db.query('select from sagaline_workers')).toHaveLength(3);
    expect([startedBy(doomed).length, startedBy(...others)]).toEqual([2, []]);

    await doomed.kill();

    // A handler ends only when told to, so one start too many would be seen at the next step.
    const finished: string[] = [];
    while (finished.length < notes.length) {
      await expect.poll(() => startedBy(...others)).toHaveLength(Math.min(finished.length + 2, notes.length));
      const next = notes.find(
        (note) => !finished.includes(note) && startedBy(...others).includes(`${note} starts attempt 1`),
      );
      finished.push(next);
      for (const worker of others) worker.tell(`finish ${next}`);
    }
    await expect.poll(() => outbox(db)).toEqual([]);
    expect(startedBy(...others).sort()).toEqual(notes.map((note) => `${note} starts attempt 1`));
  });
});
