-- New code can give an event another partition, which may have read past it. So every partition goes back
-- to the lowest checkpoint, and read_events leaves out what was delivered up to the highest.
create or replace function {{rewind}}(args jsonb) returns void language plpgsql as $$
declare
  of_type text := args->>'sagaType';
  consumer {{consumers}} := {{lock_consumer}}(of_type, true);
  mended bigint[] := array(select jsonb_array_elements_text(args->'mended'));
  span record;
  dropped record;
begin
  -- One without an id is read again in its place on the topic. One with an id has its place in a queue.
  with deleted as (
    delete from {{undelivered}} where saga_type = of_type and seq = any (mended) and saga_id is null returning topic, position
  )
  select count(*) as total,
    min(position) filter (where topic = 'event-store') - 1 as event_store, min(position) filter (where topic = 'capture') - 1 as capture
  into dropped from deleted;
  update {{undelivered}} set reason = 'handler-error' where saga_type = of_type and seq = any (mended);

  select least(min(event_store_checkpoint), dropped.event_store) as event_store_low, max(event_store_checkpoint) as event_store_high,
    least(min(capture_checkpoint), dropped.capture) as capture_low, max(capture_checkpoint) as capture_high
  into span from {{partitions}} where saga_type = of_type;

  update {{partitions}} set
    event_store_checkpoint = span.event_store_low, capture_checkpoint = span.capture_low, passed_at = null, revision = revision + 1
  where saga_type = of_type;
  update {{consumers}} set epoch = epoch + 1, reread_until = jsonb_build_object(
    'event-store', greatest(span.event_store_high, (consumer.reread_until->'event-store')::bigint),
    'capture', greatest(span.capture_high, (consumer.reread_until->'capture')::bigint))
  where saga_type = of_type;
  perform {{add_counts}}(of_type, jsonb_build_object('undelivered', -dropped.total));
end
$$;
