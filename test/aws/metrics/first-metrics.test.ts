import { expect, it } from 'vitest';
import { describePostgres } from '../../support/database.js';
import { writtenMetrics } from '../../support/metrics.js';
import { jobsApp } from '../jobs-app.js';
import { useFunctions } from '../rig.js';

describePostgres('a first deploy', () => {
  it('gives each alarm for silence a data point before it exists', async () => {
    const { app } = jobsApp();
    const { handlers } = await useFunctions({ hasSchema: false });

    const records = await writtenMetrics(() => handlers(app).migrate('one', 'Create'));

    expect(records).toMatchObject([
      ...app.sagas.map(({ type }) => ({ sagaType: type, Polls: 1 })),
      { OverdueSeconds: 0 },
    ]);
  });
});
