create or replace function {{from_ms}}(ms bigint) returns timestamptz language sql stable as $$
  select to_timestamp(ms::float8 / 1000)
$$;
