/** What operators read and change. */
export type ControlOperations = Record<never, never>;
