import { EDGE_KINDS, labelOf } from '../control/graph-edges.js';
import type { Edge, Graph } from '../control/schemas.js';

const SHAPES = {
  saga: ['[[', ']]'],
  event: ['([', '])'],
  command: ['[', ']'],
  deadline: ['{{', '}}'],
} as const;

const ARROWS: Partial<Record<Edge['kind'], string>> = { start: '==>', 'after-end': '-.->' };

// Mermaid reads a label as Markdown and HTML. Only letters and digits, and a dot, dash or space between two, are safe.
const UNSAFE = /[^\p{L}\p{N}. -]|(?<![\p{L}\p{N}])[. -]|[. -](?![\p{L}\p{N}])/gu;

function quote(text: string): string {
  return `"${text.replace(UNSAFE, (char) => `#${char.codePointAt(0)};`)}"`;
}

/** The lines of one flowchart. Sagas share the nodes of events, so it shows which leads to which. */
export function toMermaid(graphs: readonly Graph[]): string[] {
  const ids = new Map<string, string>();
  const nodes: string[] = [];
  function node(shape: keyof typeof SHAPES, name: string, owner = ''): string {
    const key = JSON.stringify([shape, name, owner]);
    const id = ids.get(key) ?? `n${ids.size}`;
    if (!ids.has(key)) nodes.push(id + SHAPES[shape].join(quote(name)));
    ids.set(key, id);
    return id;
  }

  const links = graphs.flatMap(({ type, edges }) => {
    const saga = node('saga', type);
    return edges.map((edge) => {
      const { node: shape, isIncoming } = EDGE_KINDS[edge.kind];
      const other = node(shape, edge.name, shape === 'event' ? '' : type);
      const [from, to] = isIncoming ? [other, saga] : [saga, other];
      return `${from} ${ARROWS[edge.kind] ?? '-->'}|${quote(labelOf(edge))}| ${to}`;
    });
  });
  return ['flowchart LR', ...[...nodes, ...links].map((line) => `  ${line}`)];
}
