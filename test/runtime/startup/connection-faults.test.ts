import { expect, it, onTestFinished } from 'vitest';
import { connect, StartupError } from '../../../lib/index.js';
import { startTlsFront } from '../../support/aws/tls-postgres.js';
import { byDialect, createDatabase, describePostgres, describeServer, server } from '../../support/database.js';
import { recorderApp } from '../../support/recorder.js';

const failureOf = (url: string, parts: object) =>
  connect(recorderApp(), { database: Object.assign(new URL(url), parts).href }).catch((error) => error);

function expectFault(error, text: RegExp) {
  expect(error).toBeInstanceOf(StartupError);
  expect(error.causes).toEqual([expect.stringMatching(text)]);
  expect(error.message).not.toContain('hunter2');
}

describePostgres('a startup against a server with its own certificate', () => {
  it.each([
    ['sslmode=require', /not signed by an authority.*self.signed.*sslrootcert=FILE.*sslmode=no-verify/],
    ['sslmode=verify-full&sslrootcert=CA', /for another host name.*127\.0\.0\.1.*Put a name/],
    ['sslmode=verify-full&sslrootcert=CA.missing', /cannot be read.*ca\.pem\.missing.*Correct sslrootcert/],
    ['sslmode=no-verify&sslcert=CA&sslkey=CA', /TLS could not be set up.*sslkey/],
  ])('names the cause and the fix for %s', async (options, text) => {
    const { url } = await createDatabase();
    const front = await startTlsFront(url, 'hunter2');
    onTestFinished(() => front.close());
    const search = options.replaceAll('CA', front.caFile);
    expectFault(await failureOf(url, { port: front.port, password: 'hunter2', search }), text);
  });
});

describeServer('a startup that cannot connect', () => {
  it('names the fix for TLS that cannot be had', async () => {
    const search = byDialect({ postgres: 'sslmode=verify-full', mysql: 'ssl=true' });
    // MySQL makes itself a certificate.
    const text = server === 'mysql' ? /NODE_EXTRA_CA_CERTS/ : /does not offer TLS.*(sslmode=disable|remove ssl=true)/;
    expectFault(await failureOf((await createDatabase()).url, { search }), text);
  });

  const outage = (text: RegExp) => ({ code: 'database-unavailable', message: expect.stringMatching(text) });

  it('stays an outage for a user that may be about to be created', async () => {
    const { url } = await createDatabase();
    const search = byDialect({ postgres: new URL(url).search, mysql: 'allowPublicKeyRetrieval=true' });
    // MySQL gives each unknown user one of three ways to log in, at random, and they fail differently.
    for (let n = 0; n < (server === 'mysql' ? 20 : 1); n++)
      expect(await failureOf(url, { username: `nobody${n}`, password: 'hunter2', search })).toMatchObject(
        outage(/Check the user and the password/),
      );
  });

  it('stays an outage for a database that may be about to be created', async () => {
    const error = await failureOf((await createDatabase()).url, { pathname: 'no_such_database' });
    expect(error).toMatchObject(outage(/Create that database/));
  });
});
