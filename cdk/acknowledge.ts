import { Validations } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Records why rules of cdk-nag's AwsSolutions pack do not apply. It has no effect where the pack is not used. */
export function acknowledge(scope: IConstruct, reasons: Readonly<Record<string, string>>): void {
  for (const [rule, reason] of Object.entries(reasons))
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}
