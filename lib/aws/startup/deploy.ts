import type { App } from '../../definition/app.js';
import { describeError, hasCode, StartupError } from '../../definition/errors.js';
import type { Operations } from '../../storage/port/storage.js';
import type { Deployment } from '../deployment/deployment.js';
import { sendRouted } from '../queues/send-routed.js';
import { keepParameters, readKeptParameters, resolveDeployed } from '../settings/deployed-settings.js';
import { type Parameter, settingsPath } from '../settings/parameters.js';
import { readParameters } from '../settings/read-parameters.js';
import { wakeAfterDeploy } from '../waking/after-deploy.js';
import { type Host, type HostOptions, openHost } from './host.js';
import { untilAvailable } from './until-available.js';

/** A new cluster's Data API can take minutes to answer. */
const WAIT_TIME = 5 * 60_000;
/** A deploy can wait for a slow SSM much longer than a running function should. */
const SSM_TIMEOUT = 30_000;

/** SSM is throttled, slow or down, or does not yet know the function's new role. */
class SsmUnreadableError extends Error {
  constructor(cause: unknown) {
    super(
      `The settings in SSM cannot be read: ${describeError(cause)}. In a VPC, check that there is a way to SSM. Then deploy again.`,
      { cause },
    );
  }
}

const releasesKey = (stack: string): string => `${settingsPath(stack)} releases`;

/** The last two releases whose startup succeeded. A rollback returns to one of them. */
async function readReleases(storage: Operations, stack: string): Promise<string[]> {
  return JSON.parse((await storage.readKeptSettings(releasesKey(stack))) ?? '[]');
}

async function withHost<T>(
  app: App,
  deployment: Deployment,
  options: HostOptions,
  work: (host: Host) => Promise<T>,
): Promise<T> {
  const host = await openHost(app, deployment, options);
  return work(host).finally(() => host.close());
}

/** A bad parameter, or an SSM that stays unreadable, fails a deploy, but not the rollback that follows, which would leave the stack stuck. */
async function usableParameters(app: App, deployment: Deployment, release: string): Promise<Parameter[]> {
  const { stack } = deployment;
  const read = await readParameters(stack, SSM_TIMEOUT).catch((error: unknown) => new SsmUnreadableError(error));
  const causes = Array.isArray(read) ? resolveDeployed(app, deployment, read).causes : [];
  if (Array.isArray(read) && causes.length === 0) return read;

  const kept = await withHost(app, deployment, {}, async ({ engine: { storage } }) =>
    (await readReleases(storage, stack)).includes(release) ? readKeptParameters(storage, stack) : undefined,
  ).catch((error: unknown) => (hasCode(error, 'startup') ? undefined : Promise.reject(error)));
  if (!kept) throw Array.isArray(read) ? new StartupError(causes) : read;
  // Some may name a saga type that only the other release has.
  return kept.filter((parameter) => resolveDeployed(app, deployment, [parameter]).causes.length === 0);
}

async function startUp(app: App, deployment: Deployment, release: string): Promise<void> {
  const { stack } = deployment;
  const parameters = await usableParameters(app, deployment, release);
  await withHost(app, deployment, { intent: 'deploy', sendRouted, parameters }, async ({ engine: { storage } }) => {
    await keepParameters(storage, stack, parameters);
    const others = (await readReleases(storage, stack)).filter((other) => other !== release);
    await storage.keepSettings(releasesKey(stack), JSON.stringify([...others.slice(-1), release]));
  });
}

/** A type that only the bundle has would be left without a poller. */
export function checkSagaTypes({ sagas }: App, synthesised: string): void {
  const bundled = sagas.map(({ type }) => type).join(', ');
  if (bundled === synthesised) return;
  throw new StartupError([
    `The construct's app has the sagas ${synthesised}, but its entry exports an app with ${bundled || 'none'}. Give it one app for both.`,
  ]);
}

/** The startup, as a deploy or a rollback runs it. `release` identifies the code and its settings. */
export async function deploy(app: App, deployment: Deployment, release: string, signal: AbortSignal): Promise<void> {
  async function attempt(): Promise<void> {
    await startUp(app, deployment, release);
    await wakeAfterDeploy(deployment);
  }
  await untilAvailable(attempt, WAIT_TIME, signal, (error) => error instanceof SsmUnreadableError);
}
