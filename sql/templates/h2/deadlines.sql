create table {{table}} (
  saga_type varchar(100) not null,
  saga_id varchar(512) not null,
  name varchar(100) not null,
  "KEY" varchar(512) not null,
  id varchar(512) not null,
  "PARTITION" integer not null,
  data varchar(262144) not null,
  metadata varchar(16384) not null,
  scheduled_at timestamp(3) with time zone not null,
  due_at timestamp(3) with time zone not null,
  check_at timestamp(3) with time zone,
  claims integer default 0 not null,
  waits_for varchar(32),
  waiting_since timestamp(3) with time zone,
  barrier varchar(200),
  primary key (saga_type, saga_id, name, "KEY")
);

create index {{table_BY_CHECK}} on {{table}} (saga_type, check_at);
