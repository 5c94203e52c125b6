import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { connect } from 'sagaline';
import { explore } from 'sagaline/testing';
import { expect, it, onTestFinished } from 'vitest';
import app, {
  ApplicationSubmitted,
  LoanActivated,
  OfferCreated,
  SendOfferLetter,
} from '../../examples/loans/sagaline.app.js';
import { createDatabase, describePostgres } from '../support/database.js';

const at = '2030-01-01T09:00:00.000+02:00';
const stored = (type, applicationId, more = {}) => ({
  type,
  stream: `application-${applicationId}`,
  data: { applicationId, at, ...more },
});
const captured = (type, applicationId, more = {}) => ({ type, data: { applicationId, at, ...more } });

// An invented log. Offers come before their application, during it and after its outcome.
const log = [
  captured('OfferCreated', 1),
  ...[1, 2, 3, 4, 5].map((id) => stored('ApplicationSubmitted', id, { amount: id * 1000 })),
  stored('ApplicationAdvanced', 1, { step: 'accepted' }),
  captured('WorkLogged', 1, { task: 'call', phase: 'start' }),
  captured('OfferCreated', 1),
  stored('LoanActivated', 1),
  stored('ApplicationDeclined', 2),
  stored('ApplicationDeclined', 3),
  stored('ApplicationCancelled', 4),
  captured('OfferCreated', 4),
];
const gzipped = gzipSync(log.map((each) => `${JSON.stringify(each)}\n`).join(''));

async function runLoans(bytes, database) {
  const folder = await mkdtemp(join(tmpdir(), 'loans-test-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, 'log.jsonl.gz');
  await writeFile(file, bytes);
  const args = ['--import', 'tsx', 'examples/loans/run.ts', file, '--database', database];
  return promisify(execFile)(process.execPath, args).catch((error) => error);
}

it('the loan saga sends one letter for each offer, however the topics interleave', async () => {
  const data = { applicationId: 1, at: new Date(at) };
  const events = [
    ApplicationSubmitted({ ...data, amount: 1 }),
    OfferCreated(data),
    OfferCreated(data),
    LoanActivated(data),
  ];

  const { exhaustive } = await explore(app, { events, check: (s) => s.sent(SendOfferLetter).length === 2 });

  expect(exhaustive).toBe(true);
});

describePostgres('the loans script', () => {
  it("prints a log's figures, and fails since they are not those of the real log", async () => {
    const { code, stdout, stderr } = await runLoans(gzipped, (await createDatabase()).url);

    const rows = [...stdout.matchAll(/^│ ([a-z, ]+?) +│ (\d+)/gm)].map(([, name, found]) => [name, Number(found)]);
    expect(Object.fromEntries(rows)).toEqual({
      declined: 2,
      'declined, amount': 5000,
      cancelled: 1,
      'cancelled, amount': 4000,
      activated: 1,
      'activated, amount': 1000,
      'still active': 1,
      'commands handled': 3,
      'applications with one': 2,
    });
    expect([code, stderr]).toEqual([1, expect.stringContaining('The figures differ')]);
  });

  it('stores nothing from a compressed file that breaks off', async () => {
    const db = await createDatabase();

    const { code, stderr } = await runLoans(gzipped.subarray(0, -4), db.url);

    expect([code, stderr]).toEqual([1, expect.stringContaining('unexpected end of file')]);
    const loans = await connect(app, { database: db.url });
    onTestFinished(() => loans.close());
    expect(await loans.readStream('application-1')).toEqual([]);
  });
});
