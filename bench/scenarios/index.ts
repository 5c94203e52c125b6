import type { Scenario } from '../harness/scenario.js';
import { apply } from './apply.js';
import { delayed } from './delayed.js';

export const scenarios: readonly Scenario[] = [apply, delayed];
