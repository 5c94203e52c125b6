create table {{table}} (
  name varchar(100) not null primary key,
  owner varchar(512) not null,
  expires_at timestamp(3) with time zone not null
);
