-- Saves instances that are at their expected versions, and gives the ids of those that are not.
-- A first version is random, so that a stale writer cannot overwrite a reused id.
create or replace function {{save_instances}}(of_table text, of_type text, instances jsonb) returns jsonb
language plpgsql {{$indexed}} as $$
declare
  conflicts jsonb;
begin
  execute format($query$
    with given as materialized (
      select $1 as saga_type, * from jsonb_to_recordset($2) g ("sagaId" text, state text, "upgradeCount" integer, ended boolean, version bigint, steps integer, restarted boolean)
    ), inserted as (
      insert into %1$I (saga_type, saga_id, state, upgrade_count, version, updated_at, ended_at)
      select $1, "sagaId", state::json, "upgradeCount", floor(random() * 1e12) + steps, $3, case when ended then $3 end
      from given where version is null
      on conflict do nothing
      returning saga_id
    ), updated as (
      update %1$I i set state = g.state::json, upgrade_count = g."upgradeCount", version = g.version + g.steps, updated_at = $3,
        ended_at = case when g.ended and g.restarted then $3 when g.ended then coalesce(i.ended_at, $3) end
      from given g
      where i.saga_type = any (array[g.saga_type]) and i.saga_id = g."sagaId" and g.version is not null and i.version = g.version
      returning i.saga_id
    )
    select case when (select count(*) from inserted) + (select count(*) from updated) < jsonb_array_length($2) then (
      select jsonb_agg(id) from (
        select "sagaId" collate "C" from given except all (select saga_id from inserted union all select saga_id from updated)
      ) missed (id)
    ) end
  $query$, of_table) into conflicts using of_type, instances, {{clock}}();
  return conflicts;
end
$$;
