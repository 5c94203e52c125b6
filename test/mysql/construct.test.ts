import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { AuroraMysqlEngineVersion, ClusterInstance, DatabaseCluster, DatabaseClusterEngine } from 'aws-cdk-lib/aws-rds';
import { expect, it } from 'vitest';
import { Sagaline } from '../../cdk/index.js';
import app from '../../examples/bank/sagaline.app.js';

function stackOn(version: AuroraMysqlEngineVersion, { inVpc = true } = {}) {
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Bank');
  const vpc = new Vpc(stack, 'Vpc');
  const engine = DatabaseClusterEngine.auroraMysql({ version });
  const cluster = new DatabaseCluster(stack, 'Cluster', { engine, vpc, writer: ClusterInstance.provisioned('Writer') });
  const database = { cluster, secret: cluster.secret, name: 'bank', vpc: inVpc ? vpc : undefined };
  new Sagaline(stack, 'Sagas', { app, entry: 'examples/bank/sagaline.app.ts', database });
  return stack;
}

it('puts every function in the VPC of an Aurora MySQL cluster, and tells it the dialect', () => {
  const template = Template.fromStack(stackOn(AuroraMysqlEngineVersion.VER_3_04_0));
  const functions = Object.values(template.findResources('AWS::Lambda::Function'))
    .map(({ Properties }) => [
      Properties.VpcConfig,
      JSON.stringify(Properties.Environment?.Variables.SAGALINE_DEPLOYMENT),
    ])
    .filter(([, deployment]) => deployment);

  expect(functions).toEqual(Array(6).fill([expect.anything(), expect.stringMatching(/dialect\W+mysql/)]));
  expect(JSON.stringify(template.toJSON())).not.toContain('rds-data');
});

it.each([
  ['over the Data API', AuroraMysqlEngineVersion.VER_3_10_0, false, /not supported over the Data API/],
  ['before 3.04', AuroraMysqlEngineVersion.VER_3_03_1, true, /3\.03\.1 is too old/],
  ['version 2', AuroraMysqlEngineVersion.VER_2_12_0, true, /2\.12\.0 is too old/],
])('refuses Aurora MySQL %s, naming what is supported', (_, version, inVpc, cause) => {
  expect(() => stackOn(version, { inVpc })).toThrow(new RegExp(`${cause.source}.*Aurora MySQL 3.04 or later`));
});
