import { readFileSync } from 'node:fs';

export interface Block {
  readonly language: string;
  readonly code: string;
  /** The line of the page on which the code begins. */
  readonly line: number;
  /** From a first line such as `// stack.ts`. */
  readonly file?: string;
}

/** A page's fenced blocks, in order. */
export function readBlocks(page: string, language?: string): Block[] {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(/^ *```(\w*)\n(.*?)\n *```$/gms)]
    .map(({ 1: language, 2: code, index }) => ({
      language,
      code,
      line: text.slice(0, index).split('\n').length + 1,
      file: /^\/\/ ([\w./-]+\.ts)\n/.exec(code)?.[1],
    }))
    .filter((block) => block.language === (language ?? block.language));
}
