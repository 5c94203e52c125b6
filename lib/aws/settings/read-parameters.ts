import { GetParametersByPathCommand, SSMClient } from '@aws-sdk/client-ssm';
import { compareText } from '../../definition/compare-text.js';
import { type Parameter, settingsPath } from './parameters.js';

/** For all the pages together. The SDK has no limit of its own. */
const READ_TIMEOUT = 5000;

let client: SSMClient | undefined;

/** A stack's parameters, by name. */
export async function readParameters(stack: string, timeout = READ_TIMEOUT): Promise<Parameter[]> {
  client ??= new SSMClient();
  const abortSignal = AbortSignal.timeout(timeout);
  const parameters: Parameter[] = [];
  let token: string | undefined;
  do {
    const request = new GetParametersByPathCommand({ Path: settingsPath(stack), Recursive: true, NextToken: token });
    const { Parameters = [], NextToken } = await client.send(request, { abortSignal });
    for (const { Name = '', Type, Value = '' } of Parameters)
      parameters.push({ name: Name, value: Type === 'SecureString' ? null : Value });
    token = NextToken;
  } while (token);
  return parameters.sort((a, b) => compareText(a.name, b.name));
}
