-- How far every partition of a saga type has read. Stable, so it shares its caller's snapshot.
create or replace function {{lowest_checkpoints}}(of_type text) returns jsonb language sql stable as $$
  select jsonb_build_object('event-store', min(event_store_checkpoint), 'capture', min(capture_checkpoint))
  from {{partitions}} where saga_type = of_type
$$;
