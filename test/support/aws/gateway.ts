import { ACCOUNT } from './service.js';

export const OPERATOR = `arn:aws:sts::${ACCOUNT}:assumed-role/operator/session`;

/** A signed request as an HTTP API hands it to Lambda (payload 2.0). Undefined if no route takes it. */
export function gatewayEvent(routeKeys: readonly string[], method: string, target: string, body?: string) {
  const [path = '', rawQueryString = ''] = target.split(/\?(.*)/s);
  const rawPath = decodeURIComponent(path);
  const routeKey = routeKeys.find((key) =>
    new RegExp(`^${key.replace('{proxy+}', '.+')}$`).test(`${method} ${rawPath}`),
  );
  const domainName = 'api.execute-api.invalid';
  return (
    routeKey && {
      version: '2.0',
      routeKey,
      rawPath,
      rawQueryString,
      headers: { host: domainName },
      requestContext: {
        domainName,
        stage: '$default',
        http: { method, path: rawPath },
        authorizer: { iam: { userArn: OPERATOR } },
      },
      isBase64Encoded: body !== undefined,
      ...(body !== undefined && { body: Buffer.from(body).toString('base64') }),
    }
  );
}
