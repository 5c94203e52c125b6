import type { Operations } from '../../storage/port/storage.js';

/** The instance that has a second key now. */
export async function findOwner(
  storage: Operations,
  sagaType: string,
  secondKey: string | null | undefined,
): Promise<string | null> {
  return secondKey ? ((await storage.findSecondKeys(sagaType, [secondKey]))[0]?.sagaId ?? null) : null;
}
