import type { ControlOperations } from '../../port/control.js';
import type { Implementation } from '../sql.js';

export const controlOperations: Implementation<ControlOperations> = {};
