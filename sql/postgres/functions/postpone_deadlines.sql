-- Ends the claim on deadlines that did not fire, saying when to look again and what they wait for.
create or replace function {{postpone_deadlines}}(args jsonb) returns void language plpgsql {{$indexed}} as $$
begin
  -- A locked row is being cancelled or moved, and waiting for it could deadlock with that commit.
  with free as materialized (
    select d.saga_type, g.* from jsonb_to_recordset(args->'deadlines') g (
      "sagaId" text, type text, key text, id text, "checkAt" bigint, "waitsFor" text, barrier jsonb, running boolean)
    cross join lateral (
      select d.saga_type from {{$deadlines}} d
      where (d.saga_type, d.saga_id, d.name, d.key) = (args->>'sagaType', g."sagaId", g.type, g.key)
        and d.id = g.id and d.check_at + interval '0' is not null
      for update skip locked
    ) d
  )
  update {{$deadlines}} d set
    claims = f.running::integer, check_at = coalesce({{from_ms}}(f."checkAt"), d.check_at), waits_for = f."waitsFor", barrier = f.barrier,
    waiting_since = coalesce(d.waiting_since, {{clock}}())
  from free f
  where d.saga_type = any (array[f.saga_type]) and (d.saga_id, d.name, d.key) = (f."sagaId", f.type, f.key);
end
$$;
