-- Data and metadata are JSON as text: jsonb refuses \u0000 and lone surrogates.

-- One sequence for both topics, so that a page can interleave them as they were written.
create sequence {{event_seq}};

-- When a writer last notified, in epoch milliseconds. A sequence, because setting one locks nothing.
create sequence {{bell}};

create table {{event_store}} (
  seq bigint primary key,
  id text collate "C" not null unique,
  stream text collate "C" not null,
  version integer not null,
  type text collate "C" not null,
  data text not null,
  metadata text not null,
  stored_at timestamptz not null,
  unique (stream, version)
);

create table {{capture}} (
  seq bigint primary key,
  id text collate "C" not null unique,
  type text collate "C" not null,
  data text not null,
  metadata text not null,
  stored_at timestamptz not null
);

-- Appends to one stream take turns on its row.
create table {{streams}} (
  stream text collate "C" primary key,
  version integer not null
) with (fillfactor = 80);

create table {{topics}} (
  topic text collate "C" primary key,
  head bigint not null
) with (fillfactor = 10);

insert into {{topics}} (topic, head) values ('capture', 0), ('event-store', 0);

create table {{unnumbered}} (
  topic text collate "C" not null,
  seq bigint not null,
  type text collate "C" not null,
  bytes integer not null,
  primary key (topic, seq)
) with ({{$churn}});

create table {{positions}} (
  topic text collate "C" not null,
  position bigint not null,
  seq bigint not null unique,
  type text collate "C" not null,
  bytes integer not null,
  primary key (topic, position)
);

create table {{consumers}} (
  saga_type text collate "C" primary key,
  generation integer not null,
  -- Every definition it has had; the last one is current.
  fingerprints jsonb not null,
  partitions integer not null,
  instance_table text not null,
  -- For each topic and event type, the position after which it is read.
  reads jsonb not null,
  -- Where `start` put the first checkpoints.
  started_after jsonb not null,
  -- Up to here, events may have been delivered before the checkpoints were last moved back.
  reread_until jsonb not null default '{"event-store": 0, "capture": 0}',
  paused boolean not null default false,
  halt jsonb,
  -- Raised by each operator action. A page that was read before it does not commit.
  epoch bigint not null default 0
);

create table {{workers}} (
  saga_type text collate "C" not null,
  worker text collate "C" not null,
  joined_at timestamptz not null,
  expires_at timestamptz not null,
  primary key (saga_type, worker)
) with (fillfactor = 20);

create table {{partitions}} (
  saga_type text collate "C" not null,
  partition integer not null,
  owner text collate "C",
  expires_at timestamptz,
  revision bigint not null default 0,
  event_store_checkpoint bigint not null,
  capture_checkpoint bigint not null,
  passed_at timestamptz,
  barrier jsonb,
  suspect boolean not null default false,
  running text,
  died jsonb not null default '[]',
  primary key (saga_type, partition)
) with (fillfactor = 20);

-- Running totals, so that status never counts a large table. Sum a type's shards.
create table {{counts}} (
  saga_type text collate "C" not null,
  shard integer not null,
  active bigint not null,
  ended bigint not null,
  undelivered bigint not null,
  applied bigint not null,
  failed bigint not null,
  primary key (saga_type, shard)
) with (fillfactor = 20);

create table {{undelivered}} (
  saga_type text collate "C" not null,
  seq bigint generated always as identity primary key,
  saga_id text collate "C",
  -- In place of saga_id while no instance has the key that the event goes by.
  second_key text collate "C",
  partition integer not null,
  message_id text collate "C" not null,
  type text collate "C" not null,
  topic text collate "C" not null,
  position bigint,
  key text collate "C",
  data text not null,
  metadata text not null,
  time timestamptz not null,
  set_aside_at timestamptz not null default clock_timestamp(),
  lane text collate "C" not null default 'main',
  status text not null default 'waiting',
  reason text not null default 'behind-earlier',
  attempts integer not null default 0,
  error text,
  due_at timestamptz,
  after_barrier boolean not null default false,
  held_since timestamptz,
  deadly boolean not null default false
) with ({{$churn}});

create index on {{undelivered}} (saga_type, seq);

create index on {{undelivered}} (saga_type, saga_id, lane, seq);

create index on {{undelivered}} (saga_type, second_key, lane, seq) where second_key is not null;

create index on {{undelivered}} (message_id);

create index on {{undelivered}} (saga_type, partition, after_barrier, due_at) where due_at is not null;

create index on {{undelivered}} (saga_type, partition) where status = 'failed' and reason in ('unreadable', 'missing-id');

create index on {{undelivered}} (saga_type, saga_id) where status = 'dead-lettered';

create table {{second_keys}} (
  saga_type text collate "C" not null,
  -- The key's name, a space and its value.
  second_key text collate "C" not null,
  saga_id text collate "C" not null,
  primary key (saga_type, second_key)
);

create index on {{second_keys}} (saga_type, saga_id);

create table {{history}} (
  saga_type text collate "C" not null,
  seq bigint generated always as identity,
  saga_id text collate "C",
  message_id text collate "C" not null,
  type text collate "C" not null,
  topic text collate "C" not null,
  position bigint,
  recorded_at timestamptz not null,
  -- Why the message was skipped; null when it was applied.
  skipped text,
  state text,
  detail text,
  -- No instance existed, so retention removes the row by its age.
  orphan boolean not null
);

-- Every step writes to these two, and a first column that differs makes each comparison short.
create index on {{history}} (saga_id, saga_type, seq) where saga_id is not null;

create index on {{history}} (position) where position is not null;

create index on {{history}} (saga_type, recorded_at) where orphan;

-- Neighbours fall due together. With room for a second copy of each, a claim writes no index entry.
create table {{$deadlines}} (
  saga_type text collate "C" not null,
  saga_id text collate "C" not null,
  name text collate "C" not null,
  key text collate "C" not null,
  -- New each time the deadline is moved.
  id text collate "C" not null,
  partition integer not null,
  data text not null,
  metadata text not null,
  scheduled_at timestamptz not null,
  due_at timestamptz not null,
  -- When to look at it next; null once it has joined its instance's queue.
  check_at timestamptz,
  claims integer not null default 0,
  waits_for text,
  waiting_since timestamptz,
  barrier jsonb,
  primary key (saga_type, saga_id, name, key)
) with (fillfactor = 50, {{$churn}});

create index on {{$deadlines}} (saga_type, check_at) where check_at is not null;

create table {{outbox}} (
  seq bigint generated by default as identity primary key,
  id text collate "C" not null,
  saga_type text collate "C" not null,
  saga_id text collate "C" not null,
  type text collate "C" not null,
  data text not null,
  metadata text not null,
  sent_at timestamptz not null,
  status text not null default 'pending',
  attempts integer not null default 0,
  error text,
  -- When to run it, or when its claim runs out. Null behind an earlier command and when dead-lettered.
  due_at timestamptz,
  claim text,
  -- A claim on it once ran out, so each attempt is recorded in `running` first.
  suspect boolean not null default false,
  running boolean not null default false,
  -- Equal to `due_at` while a queue message is on its way to run it. `wakes` counts such messages in a row.
  woken_until timestamptz,
  wakes integer not null default 0
) with ({{$churn}});

create index on {{outbox}} (saga_type, saga_id, seq);

create index on {{outbox}} (saga_type, due_at) where due_at is not null;

create index on {{outbox}} (saga_type, seq) where status = 'dead-lettered';

-- A job that short-lived workers do one after another.
create table {{slots}} (
  name text collate "C" primary key,
  holder text collate "C" not null,
  expires_at timestamptz not null,
  successor text collate "C",
  successor_until timestamptz
) with (fillfactor = 20);

-- The last good values of each source of settings that can change while workers run.
create table {{kept_settings}} (
  source text collate "C" primary key,
  body text not null
);

-- Arguments and results on their way through a client that limits the size of a call.
create table {{parts}} (
  id text collate "C" not null,
  place integer not null,
  body bytea not null,
  stored_at timestamptz not null default clock_timestamp(),
  primary key (id, place)
);

-- Who did what.
create table {{actions}} (
  seq bigint generated always as identity primary key,
  taken_at timestamptz not null default clock_timestamp(),
  actor text not null,
  action text not null,
  saga_type text collate "C",
  detail text not null
);
