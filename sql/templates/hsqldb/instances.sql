-- Without this, ids that differ only in trailing spaces would be one.
create collation {{table_EXACT}} for information_schema.sql_text from information_schema.sql_text no pad;

create table {{table}} (
  saga_type varchar(100) not null,
  saga_id varchar(512) collate {{table_EXACT}} not null,
  state varchar(1048576) not null,
  upgrade_count integer not null,
  version bigint not null,
  updated_at timestamp(3) with time zone not null,
  ended_at timestamp(3) with time zone,
  primary key (saga_type, saga_id)
);

create index {{table_BY_END}} on {{table}} (saga_type, ended_at, saga_id);
