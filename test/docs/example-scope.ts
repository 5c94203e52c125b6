// The names that TSDoc examples use without declaring them.
import type { Stack } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IDatabaseCluster } from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { type CommandHandler, type Connection, command, event, type SagaContext, type SagaDefinition } from 'sagaline';
import * as z from 'zod';
import app from '../../examples/bank/sagaline.app.js';

export * from 'sagaline';
export * from 'sagaline/cdk';
export * from 'sagaline/lambda';
export * from 'sagaline/testing';
export { expect } from 'vitest';
export {
  Credited,
  Debit,
  Debited,
  Reclaim,
  Refund,
  TransferRequested,
  transfer,
} from '../../examples/bank/sagaline.app.js';
export { app, z };

export const request = { transferId: 't-1', from: 'alice', to: 'bob', cents: 500 };
export const SignedUp = event('SignedUp', z.object({ userId: z.string(), email: z.string() }));
export const SendWelcome = command('SendWelcome', z.object({ email: z.string() }));
export const Ship = command('Ship', z.object({ orderId: z.string() }));
export declare const signup: SagaDefinition;
export declare const sendWelcome: CommandHandler;
export declare const bank: Connection;
export declare const ctx: SagaContext;
export declare const stack: Stack;
export declare const checkout: IFunction;
export declare const cluster: IDatabaseCluster;
export declare const secret: ISecret;
