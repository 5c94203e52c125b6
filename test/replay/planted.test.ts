// SAGALINE_TEST_LOANS=FILE.gz runs this on the real loan log (see examples/loans), in place of a generated one.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createAppDatabase, describeServer } from '../support/database.js';
import { open } from '../support/engine.js';
import { loansApp } from './loans.app.js';
import { checkAll, counts, NOTHING } from './support.js';

const UNREAD = 60;

function generate() {
  const advance = (step) => ['ApplicationAdvanced', { step }];
  const story = fc.tuple(
    fc.integer({ min: 1, max: 40 }).map((thousands) => [['ApplicationSubmitted', { amount: thousands * 1000 }]]),
    fc.subarray(['partlysubmitted', 'preaccepted', 'accepted', 'finalized'].map(advance)),
    fc.array(fc.constant(['OfferCreated']), { maxLength: 3 }),
    fc.subarray([['ApplicationDeclined'], ['ApplicationCancelled'], ['LoanActivated']], { maxLength: 1 }),
    fc.subarray([advance('registered'), ['OfferCreated']]),
  );
  return fc
    .sample(story, { seed: 1, numRuns: 280, unbiased: true })
    .flatMap((parts, applicationId) =>
      parts.flat().map(([type, data]) => ({ type, data: { applicationId, ...data } })),
    );
}

function readLog(types) {
  const file = process.env.SAGALINE_TEST_LOANS;
  if (!file) return generate();
  const lines = gunzipSync(readFileSync(file)).toString().trimEnd().split('\n');
  return lines.map((line) => JSON.parse(line)).filter(({ type }) => types.has(type));
}

/** What the saga's rules make of the log, worked out with no part of the engine. */
function model(log) {
  const loans = new Map();
  const applied = [];
  let filtered = 0;
  for (const { type, data } of log) {
    if (type === 'ApplicationSubmitted')
      loans.set(data.applicationId, { amount: data.amount, offers: 0, ended: false });
    const loan = loans.get(data.applicationId);
    if (data.step === 'partlysubmitted') filtered++;
    if (data.step === 'partlysubmitted' || loan.ended) continue;
    const offersBefore = loan.offers;
    if (type === 'OfferCreated') loan.offers++;
    loan.ended = ['ApplicationDeclined', 'ApplicationCancelled', 'LoanActivated'].includes(type);
    applied.push({ type, ...data, amount: loan.amount, offersBefore, offers: loan.offers });
  }
  const steps = (type, holds = (_) => true) => applied.filter((step) => step.type === type && holds(step)).length;
  return { active: [...loans.values()].filter(({ ended }) => !ended), steps, filtered };
}

describeServer('changes planted in a saga for loans', () => {
  it('are each found, as often as the log says', {
    timeout: process.env.SAGALINE_TEST_LOANS ? 900_000 : 90_000,
  }, async () => {
    const db = await createAppDatabase();
    const app = loansApp();
    const types = new Map(app.topics.capture.map((definition) => [definition.type, definition]));
    const log = readLog(types);
    const lastStarts = log.filter(({ type }) => type === 'ApplicationSubmitted').slice(-UNREAD);
    const cut = log.indexOf(lastStarts[0]);
    const [read, unread] = [log.slice(0, cut), log.slice(cut)];
    const connection = await open(app, db);
    async function publish(events) {
      for (let start = 0; start < events.length; start += 1000)
        await connection.publish(events.slice(start, start + 1000).map(({ type, data }) => types.get(type)(data)));
    }
    await publish(read);
    await connection.drain();
    await publish(unread);
    const { active, steps, filtered } = model(read);

    const PLANTED = {
      'another amount': { 'OfferCreated SendOffer.cents': steps('OfferCreated', ({ amount }) => amount > 25_000) },
      'a command dropped': { 'ApplicationDeclined Notify': steps('ApplicationDeclined', ({ offers }) => offers === 0) },
      'a deadline moved': {
        'ApplicationSubmitted reminder:dueAt': steps('ApplicationSubmitted', ({ amount }) => amount < 10_000),
      },
      'an earlier end': {
        'ApplicationAdvanced ended': steps('ApplicationAdvanced', ({ step }) => step === 'finalized'),
      },
      'other routing': {
        'ApplicationCancelled routing': read.filter(
          ({ type, data }) => type === 'ApplicationCancelled' && data.applicationId % 2,
        ).length,
      },
      'a wider filter': { 'ApplicationAdvanced routing': filtered },
      'another state': {
        'ApplicationAdvanced state.step': steps('ApplicationAdvanced', ({ step }) => step === 'accepted'),
      },
      'a handler that throws': {
        'ApplicationCancelled error': steps('ApplicationCancelled', ({ offers }) => offers > 0),
      },
      'a stricter schema': {
        'ApplicationSubmitted error': steps('ApplicationSubmitted', ({ amount }) => amount < 5000),
      },
      'an upgrade that fails': Object.fromEntries([
        ['OfferCreated state', steps('OfferCreated', ({ offers }) => offers === 2)],
        ...[...types.keys()]
          .map((type) => [`${type} error`, steps(type, ({ offersBefore }) => offersBefore >= 2)])
          .filter(([, count]) => count),
      ]),
    };
    const UNFIT = {
      'a stricter schema': {
        'ApplicationSubmitted ApplicationSubmitted.amount': lastStarts.filter(({ data }) => data.amount < 5000).length,
      },
      'an upgrade that fails': { 'state state.made': active.filter(({ offers }) => offers >= 2).length },
    };
    if (process.env.SAGALINE_TEST_LOANS) console.log(read.length, PLANTED, UNFIT);

    for (const [change, differences] of Object.entries(PLANTED)) {
      const report = await checkAll(loansApp(change), db);
      expect(counts(report.differences), change).toEqual(differences);
      expect(counts(report.unfit), change).toEqual(UNFIT[change] ?? {});
      expect(report, change).toMatchObject({ replayed: read.length, unreplayable: 0, unstable: [] });
    }
    for (const change of ['', 'a refactor', 'a correct upgrade'])
      expect(await checkAll(loansApp(change), db), change).toMatchObject({
        ...NOTHING,
        replayed: read.length,
        unstable: [],
      });
    const random = await checkAll(loansApp('a random id'), db);
    expect(random).toMatchObject(NOTHING);
    expect(counts(random.unstable)).toEqual({ 'OfferCreated SendOffer.reference': steps('OfferCreated') });

    const sample = () => checkAll(loansApp('another amount'), db, { sample: 50 });
    const first = await sample();
    expect(first.totals.get('loan ApplicationSubmitted')).toBe(50);
    expect(await sample()).toEqual(first);
  });
});
