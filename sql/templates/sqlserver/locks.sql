create table {{table}} (
  name varbinary(100) not null primary key,
  owner varbinary(512) not null,
  expires_at datetimeoffset(3) not null
);
