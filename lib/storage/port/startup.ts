import type { Topic } from '../../definition/message.js';
import type { Positions } from '../../delivery/model.js';

export interface SchemaReport {
  /** What creating and migrating would add, each as a phrase. */
  readonly missing: readonly { readonly what: string; readonly kind: 'engine' | 'instances' | 'locks' }[];
  /** What no migration can mend, each with its fix. */
  readonly faults: readonly string[];
}

/** For each topic and event type, the position after which it is read. */
export type Reads = Readonly<Record<Topic, Readonly<Record<string, number>>>>;

/** What the database knows of a saga type's definition. */
export interface Registration {
  readonly sagaType: string;
  readonly generation: number;
  /** Every definition it has had; the last one is current. */
  readonly fingerprints: readonly string[];
  readonly partitions: number;
  readonly instanceTable: string;
  readonly reads: Reads;
}

/** What a new definition would inherit. */
export interface Inheritance {
  readonly hasData: boolean;
  readonly deadlines: readonly string[];
  readonly commands: readonly string[];
  /** The furthest that any partition has read. */
  readonly furthest: Positions;
}

export interface StartupOperations {
  inspectSchema(): Promise<SchemaReport>;
  /** Creates what is missing. Call it in a transaction; others wait their turn. */
  migrate(): Promise<void>;
  /** In a transaction: keeps other transactions from taking the lock alone or, if `alone`, at all. Commits share it. */
  lockConsumer(sagaType: string, alone: boolean): Promise<void>;
  readRegistrations(): Promise<Registration[]>;
  readInheritance(sagaType: string): Promise<Inheritance>;
  /** Stores a definition and frees the type's partitions. `start` gives the checkpoints of a type that has none. */
  register(registration: Registration, start: Positions): Promise<void>;
  /** Ends every lease and claim now, as if their time had run out. */
  expireLeases(): Promise<void>;
}
