-- Without this, ids that differ only in trailing spaces would be one.
create collation {{table_EXACT}} for information_schema.sql_text from information_schema.sql_text no pad;

create table {{table}} (
  name varchar(100) not null primary key,
  owner varchar(512) collate {{table_EXACT}} not null,
  expires_at timestamp(3) with time zone not null
);
