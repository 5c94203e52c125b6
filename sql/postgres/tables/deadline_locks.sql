create table {{$table}} (
  name text collate "C" primary key,
  owner text collate "C" not null,
  expires_at timestamptz not null
) with (fillfactor = 10);
