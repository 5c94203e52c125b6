export type { SagalineDatabase, SagalineProps } from './props.js';
export { Sagaline } from './sagaline.js';
