import type { ISecurityGroup, IVpc } from 'aws-cdk-lib/aws-ec2';
import type { AuroraPostgresEngineVersion, IDatabaseCluster } from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { App } from '../lib/definition/app.js';

/**
 * An Aurora database that you already have: PostgreSQL or, with `vpc`, MySQL.
 *
 * @example
 * const database: SagalineDatabase = { cluster, secret, name: 'shop' };
 */
export interface SagalineDatabase {
  /** An imported MySQL cluster must name its `engine`. */
  readonly cluster: IDatabaseCluster;
  /** JSON with `username` and `password`. */
  readonly secret: ISecret;
  readonly name: string;
  /**
   * Puts the functions in this VPC, where they connect directly. It needs a way to SQS, SSM and Secrets Manager.
   *
   * @default - no VPC: the functions use the cluster's Data API, which must be enabled
   */
  readonly vpc?: IVpc;
  /**
   * The functions' security groups in `vpc`, which the cluster must let in.
   *
   * @default - a new group, which is let in
   */
  readonly securityGroups?: ISecurityGroup[];
}

/**
 * What the `Sagaline` construct runs, and on what.
 *
 * @example
 * const props: SagalineProps = { app, entry: 'src/app.ts', workers: { transfer: 2 } };
 */
export interface SagalineProps {
  readonly app: App;
  /** The file whose default export is `app`, from the working directory. It is bundled with all that it imports. */
  readonly entry: string;
  /** @default - a new Aurora Serverless v2 cluster over the Data API, retained when the stack is deleted */
  readonly database?: SagalineDatabase;
  /**
   * The new cluster's version. Set it when AWS has retired the default, or to keep upgrades in your own hands.
   *
   * @default AuroraPostgresEngineVersion.VER_17_7
   */
  readonly engineVersion?: AuroraPostgresEngineVersion;
  /**
   * How many pollers share a saga type's partitions: one number for all, or a number by type.
   *
   * @default 1
   */
  readonly workers?: number | Readonly<Record<string, number>>;
  /**
   * The queues of routed commands, by the names that `route` gives.
   *
   * @default - only those in the `commands.queues` setting, to which you grant `commandsFunction` access
   */
  readonly queues?: Readonly<Record<string, IQueue>>;
  /**
   * Variables for every function: your own, and settings as `SAGALINE_*`.
   *
   * @default - none
   */
  readonly environment?: Readonly<Record<string, string>>;
  /** @default - alarms notify nobody */
  readonly alarmTopic?: ITopic;
}
