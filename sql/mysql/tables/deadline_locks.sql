create table if not exists {{$table}} (
  name varbinary(100) primary key,
  owner varbinary(512) not null,
  expires_at datetime(3) not null
) {{$options}};
