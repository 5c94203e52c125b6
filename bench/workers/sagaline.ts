import { type Connection, connect } from 'sagaline';
import { serve } from '../harness/serve.js';
import { type BankOptions, bank } from './bank.js';

export interface SagalineJob extends BankOptions {
  readonly url: string;
}

let connection: Connection;

serve({
  async load({ url, ...options }: SagalineJob): Promise<void> {
    connection = await connect(bank(options), { database: url });
  },
  go: (): void => void connection.run(),
  stop: (): Promise<void> => connection.close(),
});
