create table {{$table}} (
  saga_type text collate "C" not null,
  saga_id text collate "C" not null,
  state json not null,
  upgrade_count integer not null,
  version bigint not null,
  updated_at timestamptz not null,
  ended_at timestamptz,
  primary key (saga_type, saga_id)
) with (fillfactor = 80);

create index on {{$table}} (saga_type, ended_at, saga_id) where ended_at is not null;

create index on {{$table}} (saga_type, saga_id) where ended_at is null;
