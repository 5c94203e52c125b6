export { checkSagaStore } from './check-saga-store.js';
export type { Explored, ExploreOptions } from './explore.js';
export { explore } from './explore.js';
export type { Scenario, ScenarioOptions } from './scenario.js';
export { scenario } from './scenario.js';
