-- Ids and names are UTF-8 in binary columns, since text comparisons ignore trailing spaces.
create table {{table}} (
  saga_type varbinary(100) not null,
  saga_id varbinary(512) not null,
  state nvarchar(max) not null,
  upgrade_count integer not null,
  version bigint not null,
  updated_at datetimeoffset(3) not null,
  ended_at datetimeoffset(3),
  primary key (saga_type, saga_id)
);

create index {{table_BY_END}} on {{table}} (saga_type, ended_at, saga_id);
