import { expect, it } from 'vitest';
import { describePostgres } from '../support/database.js';
import { jobsApp } from './jobs-app.js';
import { useFunctions } from './rig.js';

describePostgres("an app's migrate on Lambda", () => {
  it('runs at a deploy and at its rollback, and in no other function', async () => {
    const { handlers, db } = await useFunctions({ hasSchema: false });
    const release = (name: string) =>
      handlers({
        ...jobsApp().app,
        async migrate({ db }) {
          await db.query('create table if not exists runs (seq serial, name text)');
          await db.query('insert into runs (name) values ($1)', [name]);
          if (name === 'two') throw new Error('No such column');
        },
      });

    await release('one').migrate('one', 'Create');
    await expect(release('two').migrate('two')).rejects.toThrow("The app's migrate failed: No such column");
    await release('one').migrate('one');
    await release('api').request('GET', '/actuator/health');
    await release('deleted').migrate('one', 'Delete');

    expect((await db.query('select name from runs order by seq')).map(({ name }) => name)).toEqual([
      'one',
      'two',
      'one',
    ]);
  });
});
