create table if not exists {{$table}} (
  saga_type varbinary(100) not null,
  saga_id varbinary(512) not null,
  state mediumtext not null,
  upgrade_count integer not null,
  version bigint not null,
  updated_at datetime(3) not null,
  ended_at datetime(3),
  primary key (saga_type, saga_id),
  index by_end (saga_type, ended_at, saga_id)
) {{$options}};
