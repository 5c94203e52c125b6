-- For comparing and inspecting only: the escapes that jsonb refuses are swapped for stand-ins.
create or replace function {{as_jsonb}}(data text) returns jsonb language sql immutable as $$
  select regexp_replace(
    data,
    '\\(u0000|u[dD][89abAB][[:xdigit:]]{2}(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..\\)u[dD][c-fC-F][[:xdigit:]]{2})',
    '\\u0001\1',
    'g'
  )::jsonb
$$;
