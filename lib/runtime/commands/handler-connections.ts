import { groupOf, groupsOf } from '../../definition/groups.js';
import { slotsForOneGroup } from '../../delivery/slots.js';
import { type EndTurn, Turns } from '../../storage/drivers/turns.js';
import type { Storage } from '../../storage/port/storage.js';
import type { Engine } from '../engine/engine.js';

interface Shares {
  readonly all: Turns;
  readonly byGroup: ReadonlyMap<string, Turns>;
}

const sharesOf = new WeakMap<Storage, Shares>();

/** As with slots, one group of several never holds them all, or its slow handlers would stop every other. */
function divide({ app, storage: { handlerConnections } }: Engine): Shares {
  const groups = [...groupsOf(app).keys()];
  const each = slotsForOneGroup(handlerConnections, groups.length);
  return { all: new Turns(handlerConnections), byGroup: new Map(groups.map((name) => [name, new Turns(each)])) };
}

/** The turns that a handler needs for its transaction. Handlers wait for these and not in the pool, where the engine's calls would queue behind them. */
export function connectionTurns(engine: Engine, commandType: string): Turns[] {
  const shares = sharesOf.get(engine.storage) ?? divide(engine);
  sharesOf.set(engine.storage, shares);
  const ofGroup = shares.byGroup.get(groupOf(engine.app, commandType));
  return ofGroup ? [ofGroup, shares.all] : [shares.all];
}

/** Takes each of the turns, or none. */
export async function takeAll(turns: readonly Turns[], signal?: AbortSignal): Promise<EndTurn> {
  // Those that are free are taken in one tick, so that no other handler comes between.
  if (turns.every(({ isFree }) => isFree)) return endAll(await Promise.all(turns.map((each) => each.take())));
  const ends: EndTurn[] = [];
  try {
    for (const each of turns) ends.push(await each.take(signal));
    return endAll(ends);
  } catch (error) {
    endAll(ends)();
    throw error;
  }
}

function endAll(ends: readonly EndTurn[]): EndTurn {
  return () => {
    for (const end of ends) end();
  };
}
