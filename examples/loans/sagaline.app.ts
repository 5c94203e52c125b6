// Follows loan applications through a real event log: B.F. van Dongen, "BPI Challenge 2012",
// doi:10.4121/uuid:3926db30-f712-4394-aebc-75976070e91f, with its activities renamed to these event types.
import { command, defineApp, event, handle, isoDate, saga } from 'sagaline';
import * as z from 'zod';

const Occurrence = z.object({ applicationId: z.int(), at: isoDate });

export const ApplicationSubmitted = event('ApplicationSubmitted', Occurrence.extend({ amount: z.number() }));
export const ApplicationAdvanced = event('ApplicationAdvanced', Occurrence.extend({ step: z.string() }));
export const ApplicationDeclined = event('ApplicationDeclined', Occurrence);
export const ApplicationCancelled = event('ApplicationCancelled', Occurrence);
export const LoanActivated = event('LoanActivated', Occurrence);
export const OfferCreated = event('OfferCreated', Occurrence);
export const OfferChanged = event('OfferChanged', Occurrence.extend({ step: z.string() }));
export const WorkLogged = event(
  'WorkLogged',
  Occurrence.extend({ task: z.string(), phase: z.string(), desk: z.string().optional() }),
);

export const SendOfferLetter = command('SendOfferLetter', Occurrence);
export const OfferLetterSent = event('OfferLetterSent', Occurrence);

const Loan = z.object({
  amount: z.number(),
  step: z.string(),
  offers: z.int(),
  outcome: z.enum(['declined', 'cancelled', 'activated']).nullable(),
});
export type Loan = z.output<typeof Loan>;

const byApplication = { sagaId: 'applicationId' } as const;

function finish(outcome: Loan['outcome']): (state: Loan, data: unknown, ctx: { end(): void }) => Loan {
  return (state, _, ctx) => {
    ctx.end();
    return { ...state, outcome };
  };
}

export const loan = saga('loan', { state: Loan, sends: [SendOfferLetter] })
  .start(
    ApplicationSubmitted,
    byApplication,
    (state, { amount }) => state ?? { amount, step: 'submitted', offers: 0, outcome: null },
  )
  .on(ApplicationAdvanced, byApplication, (state, { step }) => ({ ...state, step }))
  .on(ApplicationDeclined, byApplication, finish('declined'))
  .on(ApplicationCancelled, byApplication, finish('cancelled'))
  .on(LoanActivated, byApplication, finish('activated'))
  .on(OfferCreated, byApplication, (state, offer, ctx) => {
    ctx.send(SendOfferLetter(offer));
    return { ...state, offers: state.offers + 1 };
  })
  // Offers travel on the other topic, so one can arrive after the outcome that followed it.
  .afterEnd(OfferCreated, byApplication, (state, offer, ctx) => {
    ctx.send(SendOfferLetter(offer));
    return { ...state, offers: state.offers + 1 };
  });

export const lettersOf = (applicationId: number | string): string => `letters-${applicationId}`;

export default defineApp({
  name: 'loans',
  topics: {
    'event-store': [
      ApplicationSubmitted,
      ApplicationAdvanced,
      ApplicationDeclined,
      ApplicationCancelled,
      LoanActivated,
      OfferLetterSent,
    ],
    capture: [OfferCreated, OfferChanged, WorkLogged],
  },
  sagas: [loan],
  commands: [
    handle(SendOfferLetter, (offer, ctx) => ctx.append(lettersOf(offer.applicationId), OfferLetterSent(offer))),
  ],
});
