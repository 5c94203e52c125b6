-- The key is too wide for a clustered index.
create table {{table}} (
  saga_type varbinary(100) not null,
  saga_id varbinary(512) not null,
  name varbinary(100) not null,
  [key] varbinary(512) not null,
  id varbinary(512) not null,
  [partition] integer not null,
  data nvarchar(max) not null,
  metadata nvarchar(max) not null,
  scheduled_at datetimeoffset(3) not null,
  due_at datetimeoffset(3) not null,
  check_at datetimeoffset(3),
  claims integer not null default 0,
  waits_for varchar(32),
  waiting_since datetimeoffset(3),
  barrier varchar(200),
  primary key nonclustered (saga_type, saga_id, name, [key])
);

create index {{table_BY_CHECK}} on {{table}} (saga_type, check_at);
