-- A worker's clean exit: its partitions are free at once, and not suspect.
-- With a successor waiting for its slot they go to that one, so that no other worker has to rebalance.
create or replace function {{leave}}(args jsonb) returns void language plpgsql as $$
declare
  of_type text := args->>'sagaType';
  heir text;
begin
  perform {{lock_consumer}}(of_type, false);
  heir := {{pass_slot}}(args->>'worker');
  update {{workers}} set worker = heir where saga_type = of_type and worker = args->>'worker' and heir is not null;
  delete from {{workers}} where saga_type = of_type and worker = args->>'worker';
  perform from {{partitions}} where saga_type = of_type and owner = args->>'worker' order by partition for update;
  update {{partitions}} set owner = heir, expires_at = case when heir is not null then expires_at end, running = null, revision = revision + 1
  where saga_type = of_type and owner = args->>'worker';
end
$$;
