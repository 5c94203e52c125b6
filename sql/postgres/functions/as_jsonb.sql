-- For comparing and inspecting only: the escapes that jsonb refuses are swapped for stand-ins.
create or replace function {{as_jsonb}}(data text) returns jsonb language sql immutable as $$
  select regexp_replace(
    data,
    '\\(u0000|ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\)ud[c-f]..)',
    '\\u0001\1',
    'gi'
  )::jsonb
$$;
