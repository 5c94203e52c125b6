import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { NewEvent } from '../definition/envelope.js';
import { describeError } from '../definition/errors.js';

/** Batches of checked events, kept in a temporary file until all the input has passed. */
export class Spool {
  #file: FileHandle | undefined;
  readonly #sizes: number[] = [];

  /** Takes one batch, each event as JSON. */
  async write(events: readonly string[]): Promise<void> {
    const bytes = Buffer.from(`[${events.join(',')}]`);
    try {
      if (!this.#file) {
        const path = join(tmpdir(), `sagaline-${randomUUID()}`);
        this.#file = await open(path, 'wx+', 0o600);
        // With no name, the file goes with the process, however that ends.
        await unlink(path);
      }
      await this.#file.appendFile(bytes);
    } catch (error) {
      const fix = 'Make room there, or point TMPDIR at another folder.';
      throw new Error(`Checked events cannot be kept in ${tmpdir()} (${describeError(error)}). ${fix}`, {
        cause: error,
      });
    }
    this.#sizes.push(bytes.length);
  }

  async *read(): AsyncGenerator<NewEvent[]> {
    let position = 0;
    for (const size of this.#sizes) {
      const { buffer } = await (this.#file as FileHandle).read(Buffer.alloc(size), 0, size, position);
      position += size;
      yield JSON.parse(buffer.toString()) as NewEvent[];
    }
  }

  async close(): Promise<void> {
    await this.#file?.close();
  }
}
