create table if not exists {{migrations}} (
  version integer primary key,
  name text not null,
  -- A release can run on this schema if it knows this migration or a later one.
  oldest_compatible integer not null,
  applied_at timestamp(3) not null default current_timestamp(3)
) {{$options}};
