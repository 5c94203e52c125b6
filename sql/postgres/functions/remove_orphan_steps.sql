create or replace function {{remove_orphan_steps}}(args jsonb) returns integer language plpgsql {{$indexed}} as $$
declare
  removed integer;
begin
  delete from {{history}} where ctid = any (array(
    select ctid from {{history}}
    where saga_type = args->>'sagaType' and orphan and recorded_at < {{from_ms}}((args->>'before')::bigint)
    order by recorded_at limit (args->>'limit')::integer));
  get diagnostics removed = row_count;
  return removed;
end
$$;
