// Writes docs/api-report.md from the built declarations. Run `npm run build` first.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Node } from 'typescript/ast';
import { isIdentifier, isVariableDeclaration } from 'typescript/ast/is';
import { API, type Checker, SymbolFlags, type Symbol as TypeSymbol } from 'typescript/sync';

export const REPORT = 'docs/api-report.md';

export interface Declaration {
  readonly name: string;
  readonly text: string;
  readonly hasExample: boolean;
}

export interface Api {
  readonly entries: ReadonlyMap<string, readonly Declaration[]>;
  /** Not exported, but part of what is: a change to one of these can break a user too. */
  readonly supporting: readonly Declaration[];
}

const byName = (a: Declaration, b: Declaration): number => a.name.localeCompare(b.name, 'en');

function follow(checker: Checker, symbol: TypeSymbol): TypeSymbol {
  return symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** The top-level statements of this package that declare a symbol. */
function statementsOf(symbol: TypeSymbol): Node[] {
  return symbol.declarations
    .filter(({ path }) => !path.includes('/node_modules/'))
    .flatMap((handle) => handle.resolve() ?? [])
    .map((node): Node => (isVariableDeclaration(node) ? node.parent.parent : node))
    .filter((node) => node.parent === node.getSourceFile());
}

function describe(symbol: TypeSymbol): Declaration {
  const full = statementsOf(symbol)
    .map((node) => node.getSourceFile().text.slice(node.pos, node.end))
    .join('')
    .trim();
  const text = full.replace(/^ *\/\*\*.*?\*\/\n/gms, '').replace(/^(export )?(declare )?/gm, '');
  return { name: symbol.name, text, hasExample: /^\/\*\*\n \* \S((?!\*\/).)*@example\n/s.test(full) };
}

export function readApi(): Api {
  const { name, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const files = Object.entries<{ types?: string }>(exports).flatMap(([path, { types }]) =>
    types ? [[name + path.slice(1), resolve(types)] as const] : [],
  );
  const api = new API();
  try {
    const program = api.createProgram(
      files.map(([, file]) => file),
      {},
    );
    const { checker } = program.getProject();
    const entries = files.map(([entry, file]) => {
      const module = checker.getSymbolAtLocation(program.getSourceFile(file) as Node) as TypeSymbol;
      return [entry, checker.getExportsOfModule(module).map((symbol) => follow(checker, symbol))] as const;
    });

    const exported = entries.flatMap(([, symbols]) => symbols);
    const reached = new Set(exported);
    const visit = (node: Node): undefined => {
      const found = isIdentifier(node) && checker.getSymbolAtLocation(node);
      if (found) reached.add(follow(checker, found));
      node.forEachChild(visit);
    };
    for (const symbol of reached) statementsOf(symbol).forEach(visit);
    const supporting = [...reached].filter((symbol) => !exported.includes(symbol) && statementsOf(symbol).length > 0);
    return {
      entries: new Map(entries.map(([entry, symbols]) => [entry, symbols.map(describe).sort(byName)])),
      supporting: supporting.map(describe).sort(byName),
    };
  } finally {
    api.close();
  }
}

export function printReport({ entries, supporting }: Api): string {
  // Not `ts`: these are declarations, which neither the formatter nor the test of the docs' code should take up.
  const section = (title: string, list: readonly Declaration[]): string =>
    `## ${title}\n\n\`\`\`text\n${list.map(({ text }) => text).join('\n\n')}\n\`\`\`\n`;
  return [
    '# API report\n',
    'Every export of every entry point. `npm run api-report` writes this page, and a test fails when it is out of date.\n',
    ...[...entries].map(([entry, list]) => section(`\`${entry}\``, list)),
    section('Used by those, and not exported', supporting),
  ].join('\n');
}

if (process.argv[1] === import.meta.filename) writeFileSync(REPORT, printReport(readApi()));
