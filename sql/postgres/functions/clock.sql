-- Whole milliseconds, so that a time survives the trip through JavaScript.
create or replace function {{clock}}() returns timestamptz language sql volatile as $$
  select date_trunc('milliseconds', clock_timestamp())
$$;
