-- A saga type's due deadlines, with the facts that decide whether they may fire, read in one snapshot.
-- Claims are counted, so that a deadline whose last claim came to nothing can be told apart.
create or replace function {{claim_deadlines}}(args jsonb) returns json language plpgsql {{$indexed}} as $$
declare
  moment timestamptz := {{clock}}();
  consumer record;
  deadlines json;
  batches json[] := '{}';
begin
  for consumer in
    select c.saga_type, c.epoch, g."maxRows", g."hasKeys"
    from jsonb_to_recordset(args->'sagas') g ("sagaType" text, generation integer, "maxRows" integer, "hasKeys" boolean)
    join {{consumers}} c on c.saga_type = g."sagaType"
    where c.generation = g.generation and not c.paused and c.halt is null
  loop
    continue when (
      select true from {{$deadlines}} where saga_type = consumer.saga_type and check_at <= moment order by check_at limit 1) is null;

    with due as materialized (
      select d.*, sum(octet_length(d.data)) over (order by d.check_at rows unbounded preceding) - octet_length(d.data) as bytes_before
      from (
        select * from {{$deadlines}} where saga_type = consumer.saga_type and check_at <= moment
        order by check_at limit consumer."maxRows" for update skip locked
      ) d
    ), claimed as (
      update {{$deadlines}} d set claims = d.claims + 1 from due
      where d.saga_type = any (array[due.saga_type]) and (d.saga_id, d.name, d.key) = (due.saga_id, due.name, due.key)
        and due.bytes_before < (args->>'maxBytes')::integer
      returning d.*
    ), grouped as (
      select c.*, min(c.name || ' ' || c.key) over instance = c.name || ' ' || c.key as leads
      from claimed c window instance as (partition by c.saga_id)
    ), others as (
      -- Looked up once for each instance, however many deadlines it has here.
      select g.*, min(case when g.leads then (
        select min(o.due_at) from {{$deadlines}} o
        where o.saga_type = g.saga_type and o.saga_id = g.saga_id and o.check_at + interval '0' is not null
          and o.id not in (select id from claimed)
      ) end) over (partition by g.saga_id) as next_unclaimed
      from grouped g
    )
    select json_agg(json_build_object(
      'sagaId', d.saga_id, 'partition', d.partition, 'claims', d.claims, 'waitingSince', {{to_ms}}(d.waiting_since),
      'message', json_build_object(
        'id', d.id, 'type', d.name, 'topic', 'deadline', 'position', null, 'key', d.key,
        'data', d.data, 'metadata', d.metadata, 'time', {{to_ms}}(d.due_at)),
      'hasEarlier', (d.next_unclaimed < d.due_at) is true,
      'hasCommands', ((
        select o.sent_at from {{outbox}} o where o.saga_type = d.saga_type and o.saga_id = d.saga_id order by o.saga_id, o.seq limit 1
      ) <= greatest(d.due_at, d.scheduled_at)) is true,
      'barrier', d.barrier,
      -- An event that goes by a second key can come through any partition.
      'checkpoints', case when consumer."hasKeys" then (
        select json_build_object('event-store', min(event_store_checkpoint), 'capture', min(capture_checkpoint))
        from {{partitions}} where saga_type = consumer.saga_type
      ) else json_build_object('event-store', p.event_store_checkpoint, 'capture', p.capture_checkpoint) end,
      'hasUndelivered', (
        select true from {{undelivered}} u
        where u.saga_type = d.saga_type and u.saga_id = d.saga_id and (u.position > (d.barrier->'heads'->u.topic)::bigint) is not true
        order by u.lane, u.seq limit 1) is not null
        or case when consumer."hasKeys" then (
          select true from {{second_keys}} k cross join lateral (
            select from {{undelivered}} u
            where u.saga_type = k.saga_type and u.second_key = k.second_key and (u.position > (d.barrier->'heads'->u.topic)::bigint) is not true
            order by u.lane, u.seq limit 1
          ) u
          where k.saga_type = d.saga_type and k.saga_id = d.saga_id order by k.saga_id limit 1) is not null else false end
    ) order by d.due_at, d.name, d.key) into deadlines
    from others d join {{partitions}} p on p.saga_type = d.saga_type and p.partition = d.partition;

    continue when deadlines is null;
    batches := batches || json_build_object('sagaType', consumer.saga_type, 'epoch', consumer.epoch, 'deadlines', deadlines);
  end loop;

  return json_build_object('now', {{to_ms}}(moment), 'batches', to_json(batches));
end
$$;
