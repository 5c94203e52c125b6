import { CustomResource, Duration } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Provider } from 'aws-cdk-lib/custom-resources';
import { Construct } from 'constructs';
import type { App } from '../lib/definition/app.js';
import { type Common, createFunction, createLogGroup, createRole } from './saga-function.js';

/** Under the provider's own 15 minutes, so that CloudFormation always gets an answer. */
const TIMEOUT = Duration.minutes(14);

/** Runs the startup whenever the code or its settings change. What depends on the result is updated only after it. */
export function createMigration(parent: Construct, app: App, common: Common): CustomResource {
  const migrate: LambdaFunction = createFunction(parent, 'Migrate', 'migrate', TIMEOUT, common);
  const scope = new Construct(parent, 'Migration');
  const logGroup = createLogGroup(scope);
  const role = createRole(scope, logGroup);
  role.addToPolicy(
    new PolicyStatement({ actions: ['lambda:InvokeFunction', 'lambda:GetFunction'], resources: [migrate.functionArn] }),
  );
  const provider = new Provider(scope, 'Provider', {
    onEventHandler: migrate,
    frameworkOnEventRole: role.withoutPolicyUpdates(),
    logGroup,
  });

  // The user's own variables may hold secrets, and change nothing that the startup does.
  const settings = Object.entries(common.environment).filter(([name]) => name.startsWith('SAGALINE_'));
  const migration = new CustomResource(scope, 'Resource', {
    resourceType: 'Custom::SagalineMigration',
    serviceToken: provider.serviceToken,
    properties: {
      SagaTypes: app.sagas.map(({ type }) => type).join(', '),
      Release: [(migrate.node.findChild('Code') as Asset).assetHash, ...settings.flat()].join(' '),
    },
  });
  // The cluster's construct includes its writer, without which it takes no statement.
  migration.node.addDependency(common.database.cluster, role, ...(common.securityGroups ?? []));
  return migration;
}
