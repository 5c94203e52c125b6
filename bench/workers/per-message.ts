import { serve } from '../harness/serve.js';
import { applyMessage } from './apply-message.js';
import { lanesOf } from './by-hand.js';

serve(
  lanesOf(async (client, _lane, page) => {
    for (const event of page) await applyMessage(client, event);
  }),
);
