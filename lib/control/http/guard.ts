import { createHash, timingSafeEqual } from 'node:crypto';
import { isIPv4 } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import { problem } from './problem.js';

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** A bearer token or, so that a browser can ask for it, the password of basic authentication. */
function offeredToken(authorization = ''): string {
  const [, scheme = '', value = ''] = /^(\w+) +(.*)$/.exec(authorization) ?? [];
  if (scheme.toLowerCase() === 'basic')
    return Buffer.from(value, 'base64')
      .toString()
      .replace(/^[^:]*:/, '');
  return scheme.toLowerCase() === 'bearer' ? value : '';
}

/** Keeps web pages, and without the token everyone, from reaching an API that listens on `host`. */
export function guard(host: string, token: string | undefined): MiddlewareHandler {
  return async ({ req }, next) => {
    const url = new URL(req.url);
    // A name that its owner has pointed at 127.0.0.1 would make their page same-origin.
    if (isLoopback(host) && !isLoopback(url.hostname))
      return problem(403, 'forbidden', 'The Host header is not a loopback name. Use localhost or 127.0.0.1.');
    const origin = req.header('origin');
    if (origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === url.host))
      return problem(403, 'forbidden', 'Requests from pages of another origin are refused.');
    if (token !== undefined && !timingSafeEqual(digest(token), digest(offeredToken(req.header('authorization'))))) {
      const detail = "The token is missing or wrong. Send the server's SAGALINE_API_TOKEN as a bearer token.";
      return problem(401, 'unauthorized', detail, { 'www-authenticate': 'Basic realm="Sagaline"' });
    }
    return next();
  };
}
