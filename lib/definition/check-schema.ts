import type * as z from 'zod';

const CODEC_FIX = 'Wrap it in a z.codec() whose first schema is plain JSON.';

const NOT_JSON: Readonly<Record<string, string>> = {
  date: "Use isoDate from 'sagaline'.",
  bigint: 'Use z.codec(z.string(), z.bigint(), { decode: BigInt, encode: String }).',
  map: 'Use z.record(), or a z.codec() from an array of entries.',
  set: 'Use z.array(), or a z.codec() from an array.',
  symbol: CODEC_FIX,
  function: CODEC_FIX,
  promise: CODEC_FIX,
  file: CODEC_FIX,
  nan: CODEC_FIX,
  custom: CODEC_FIX,
};

type Schema = z.core.$ZodType;
type Child = [schema: Schema | null | undefined, path: string];

function children(schema: Schema, path: string): Child[] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const field = (name: string): string => (path ? `${path}.${name}` : name);
  switch (def.type) {
    case 'object':
      return [
        ...Object.entries(def.shape).map(([name, child]): Child => [child, field(name)]),
        [def.catchall, field('*')],
      ];
    case 'array':
      return [[def.element, `${path}[]`]];
    case 'tuple':
      return [...def.items.map((item, index): Child => [item, `${path}[${index}]`]), [def.rest, `${path}[]`]];
    case 'record':
      return [
        [def.keyType, field('*')],
        [def.valueType, field('*')],
      ];
    case 'union':
      return def.options.map((option): Child => [option, path]);
    case 'intersection':
      return [
        [def.left, path],
        [def.right, path],
      ];
    case 'lazy':
      return [[(schema as z.core.$ZodLazy)._zod.innerType, path]];
    default:
      return 'innerType' in def ? [[def.innerType, path]] : [];
  }
}

// A getter can build a recursive schema anew at each level, so identity alone does not end the walk.
const MAX_WALK_DEPTH = 200;

/** Lists the parts of a schema whose values would not survive storage as JSON. */
export function checkSchema(what: string, root: Schema): string[] {
  if (!root?._zod) return [`${what} is not a zod 4 schema. Pass one, such as z.object({ … }).`];
  const causes = new Set<string>();
  const seen = { stored: new Set<Schema>(), decoded: new Set<Schema>() };

  function visit(schema: Schema, path: string, side: keyof typeof seen, depth: number): void {
    if (seen[side].has(schema) || depth > MAX_WALK_DEPTH) return;
    seen[side].add(schema);
    const { def } = (schema as z.core.$ZodTypes)._zod;
    const where = path ? `${what}, at "${path}",` : what;
    const type = def.type === 'literal' && def.values.some((value) => typeof value === 'bigint') ? 'bigint' : def.type;
    if (type === 'transform') {
      causes.add(`${where} has a one-way transform, so it cannot be stored. Use z.codec() with decode and encode.`);
    } else if (side === 'stored' && NOT_JSON[type]) {
      causes.add(`${where} is a z.${type}(), which JSON cannot hold. ${NOT_JSON[type]}`);
    } else if (def.type === 'pipe') {
      visit(def.in, path, side, depth + 1);
      visit(def.out, path, 'decoded', depth + 1);
    } else {
      for (const [child, childPath] of children(schema, path)) if (child) visit(child, childPath, side, depth + 1);
    }
  }

  visit(root, '', 'stored', 0);
  return [...causes];
}
