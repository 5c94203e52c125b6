create or replace function {{to_ms}}(moment timestamptz) returns bigint language sql stable as $$
  select (date_part('epoch', moment) * 1000)::bigint
$$;
