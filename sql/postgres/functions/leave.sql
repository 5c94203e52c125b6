-- A worker's clean exit: its partitions are free at once, and not suspect.
create or replace function {{leave}}(args jsonb) returns void language plpgsql as $$
declare
  of_type text := args->>'sagaType';
begin
  perform {{lock_consumer}}(of_type, false);
  delete from {{workers}} where saga_type = of_type and worker = args->>'worker';
  perform from {{partitions}} where saga_type = of_type and owner = args->>'worker' order by partition for update;
  update {{partitions}} set owner = null, expires_at = null, running = null, revision = revision + 1
  where saga_type = of_type and owner = args->>'worker';
end
$$;
