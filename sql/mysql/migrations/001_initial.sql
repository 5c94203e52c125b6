-- Each statement commits by itself, so each must be safe to run again.
-- Ids and names are UTF-8 in binary columns: no collation of both servers compares exactly, and these fit an index.
-- JSON is kept as text, since the json type refuses some strings and rewrites the rest. Times are UTC.

create table if not exists {{event_store}} (
  seq bigint primary key,
  id varbinary(512) not null,
  stream varbinary(512) not null,
  version integer not null,
  type varbinary(100) not null,
  data mediumtext not null,
  metadata mediumtext not null,
  stored_at datetime(3) not null,
  unique by_id (id),
  unique by_stream (stream, version)
) {{$options}};

create table if not exists {{capture}} (
  seq bigint primary key,
  id varbinary(512) not null,
  type varbinary(100) not null,
  data mediumtext not null,
  metadata mediumtext not null,
  stored_at datetime(3) not null,
  unique by_id (id)
) {{$options}};

-- Appends to one stream take turns on its row.
create table if not exists {{streams}} (
  stream varbinary(512) primary key,
  version integer not null
) {{$options}};

create table if not exists {{topics}} (
  topic varbinary(16) primary key,
  head bigint not null
) {{$options}};

insert ignore into {{topics}} (topic, head) values ('capture', 0), ('event-store', 0);

-- Its counter is the sequence of both topics, so that a page can interleave them as they were written. Never truncate it.
create table if not exists {{unnumbered}} (
  seq bigint auto_increment primary key,
  topic varbinary(16) not null,
  type varbinary(100) not null,
  bytes integer not null
) {{$options}};

create table if not exists {{positions}} (
  topic varbinary(16) not null,
  position bigint not null,
  seq bigint not null,
  type varbinary(100) not null,
  bytes integer not null,
  primary key (topic, position),
  unique by_seq (seq)
) {{$options}};

-- Rows that exist to be locked: a saga type needs its lock before it has a consumer.
create table if not exists {{locks}} (
  saga_type varbinary(100) not null,
  name varbinary(16) not null,
  primary key (saga_type, name)
) {{$options}};

create table if not exists {{consumers}} (
  saga_type varbinary(100) primary key,
  generation integer not null,
  -- Every definition it has had; the last one is current.
  fingerprints mediumtext not null,
  partitions integer not null,
  instance_table text not null,
  -- For each topic and event type, the position after which it is read.
  `reads` mediumtext not null,
  -- Where the start setting put the first checkpoints.
  started_after text not null,
  -- Up to here, events may have been delivered before the checkpoints were last moved back.
  reread_until varchar(100) not null default '{"event-store":0,"capture":0}',
  paused boolean not null default false,
  halt mediumtext,
  -- Raised by each operator action. A page that was read before it does not commit.
  epoch bigint not null default 0
) {{$options}};

create table if not exists {{workers}} (
  saga_type varbinary(100) not null,
  worker varbinary(512) not null,
  joined_at datetime(3) not null,
  expires_at datetime(3) not null,
  primary key (saga_type, worker)
) {{$options}};

create table if not exists {{partitions}} (
  saga_type varbinary(100) not null,
  `partition` integer not null,
  owner varbinary(512),
  expires_at datetime(3),
  revision bigint not null default 0,
  event_store_checkpoint bigint not null,
  capture_checkpoint bigint not null,
  passed_at datetime(3),
  barrier varchar(200),
  suspect boolean not null default false,
  running varbinary(512),
  died mediumtext not null,
  primary key (saga_type, `partition`)
) {{$options}};

-- Running totals, so that status never counts a large table. Sum the shards of a type.
create table if not exists {{counts}} (
  saga_type varbinary(100) not null,
  shard integer not null,
  active bigint not null,
  ended bigint not null,
  undelivered bigint not null,
  applied bigint not null,
  failed bigint not null,
  primary key (saga_type, shard)
) {{$options}};

create table if not exists {{undelivered}} (
  seq bigint auto_increment primary key,
  saga_type varbinary(100) not null,
  saga_id varbinary(512),
  -- In place of saga_id while no instance has the key that the event goes by.
  second_key varbinary(640),
  `partition` integer not null,
  message_id varbinary(512) not null,
  type varbinary(100) not null,
  topic varbinary(16) not null,
  position bigint,
  `key` varbinary(512),
  data mediumtext not null,
  metadata mediumtext not null,
  time datetime(3) not null,
  set_aside_at datetime(3) not null,
  lane varbinary(16) not null default 'main',
  status varbinary(16) not null default 'waiting',
  reason varbinary(16) not null default 'behind-earlier',
  attempts integer not null default 0,
  error mediumtext,
  due_at datetime(3),
  after_barrier boolean not null default false,
  held_since datetime(3),
  deadly boolean not null default false,
  index by_type (saga_type, seq),
  index by_instance (saga_type, saga_id, lane, seq),
  index by_key (saga_type, second_key, lane, seq),
  index by_message (message_id),
  index by_due (saga_type, `partition`, after_barrier, due_at),
  index by_reason (saga_type, status, reason, `partition`),
  index by_status (saga_type, status, saga_id)
) {{$options}};

create table if not exists {{second_keys}} (
  saga_type varbinary(100) not null,
  -- The name of the key, a space and its value.
  second_key varbinary(640) not null,
  saga_id varbinary(512) not null,
  primary key (saga_type, second_key),
  index by_instance (saga_type, saga_id, second_key)
) {{$options}};

create table if not exists {{history}} (
  seq bigint auto_increment primary key,
  saga_type varbinary(100) not null,
  saga_id varbinary(512),
  message_id varbinary(512) not null,
  type varbinary(100) not null,
  topic varbinary(16) not null,
  position bigint,
  recorded_at datetime(3) not null,
  -- Why the message was skipped; null when it was applied.
  skipped varbinary(32),
  state mediumtext,
  detail mediumtext,
  -- No instance existed, so retention removes the row by its age.
  orphan boolean not null,
  index by_instance (saga_type, saga_id, seq),
  -- It serves retention too, which spares every step an index entry.
  index by_position (saga_type, orphan, topic, position)
) {{$options}};

create table if not exists {{$deadlines}} (
  saga_type varbinary(100) not null,
  saga_id varbinary(512) not null,
  name varbinary(100) not null,
  `key` varbinary(512) not null,
  -- New each time the deadline is moved.
  id varbinary(512) not null,
  `partition` integer not null,
  data mediumtext not null,
  metadata mediumtext not null,
  scheduled_at datetime(3) not null,
  due_at datetime(3) not null,
  -- When to look at it next; null once it has joined the queue of its instance.
  check_at datetime(3),
  claims integer not null default 0,
  waits_for varbinary(32),
  waiting_since datetime(3),
  barrier varchar(200),
  primary key (saga_type, saga_id, name, `key`),
  index by_check (saga_type, check_at)
) {{$options}};

create table if not exists {{outbox}} (
  seq bigint auto_increment primary key,
  id varbinary(512) not null,
  saga_type varbinary(100) not null,
  saga_id varbinary(512) not null,
  type varbinary(100) not null,
  data mediumtext not null,
  metadata mediumtext not null,
  sent_at datetime(3) not null,
  status varbinary(16) not null default 'pending',
  attempts integer not null default 0,
  error mediumtext,
  -- When to run it, or when its claim runs out. Null behind an earlier command and when dead-lettered.
  due_at datetime(3),
  claim varbinary(512),
  -- A claim on it once ran out, so each attempt is recorded as running first.
  suspect boolean not null default false,
  running boolean not null default false,
  -- Equal to due_at while a queue message is on its way to run it. The next column counts such messages in a row.
  woken_until datetime(3),
  wakes integer not null default 0,
  index by_instance (saga_type, saga_id, seq),
  index by_due (saga_type, due_at),
  index by_status (saga_type, status, seq)
) {{$options}};

-- A job that short-lived workers do one after another.
create table if not exists {{slots}} (
  name varbinary(512) primary key,
  holder varbinary(512) not null,
  expires_at datetime(3) not null,
  successor varbinary(512),
  successor_until datetime(3)
) {{$options}};

-- The last good values of each source of settings that can change while workers run.
create table if not exists {{kept_settings}} (
  source varbinary(2048) primary key,
  body mediumtext not null
) {{$options}};

-- Who did what.
create table if not exists {{actions}} (
  seq bigint auto_increment primary key,
  taken_at datetime(3) not null,
  actor text not null,
  action text not null,
  saga_type varbinary(100),
  detail mediumtext not null,
  index by_type (saga_type, seq)
) {{$options}};
