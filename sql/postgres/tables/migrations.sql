create table {{migrations}} (
  version integer primary key,
  name text not null,
  -- A release can run on this schema if it knows this migration or a later one.
  oldest_compatible integer not null,
  applied_at timestamptz not null default clock_timestamp()
);
