import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tryLock } from 'fs-native-extensions';

/** Where `dev` keeps its database, and says where its API is. */
export const DEV_DIRECTORY = '.sagaline';

const URL_FILE = 'api-url';
// The system drops the lock when its process dies, so a URL that a killed `dev` left is never used.
const LOCK_FILE = 'api-lock';

/** Tells other commands where this process's API is, unless another already does. Gives a function that ends that. */
export function announce(directory: string, url: string): () => void {
  mkdirSync(directory, { recursive: true });
  const lock = openSync(join(directory, LOCK_FILE), 'a+');
  const isHeld = tryLock(lock);
  if (isHeld) writeFileSync(join(directory, URL_FILE), url);
  return () => {
    if (isHeld) rmSync(join(directory, URL_FILE), { force: true });
    closeSync(lock);
  };
}

export function findAnnounced(directory: string): string | undefined {
  if (!existsSync(join(directory, URL_FILE))) return undefined;
  const lock = openSync(join(directory, LOCK_FILE), 'a+');
  try {
    return tryLock(lock) ? undefined : readFileSync(join(directory, URL_FILE), 'utf8');
  } finally {
    closeSync(lock);
  }
}
