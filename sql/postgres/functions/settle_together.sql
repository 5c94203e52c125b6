-- Stores the successes of commands that have no transaction of their own, and gives the `seq` of each that it settled.
-- It passes over one whose row is locked, or whose claim or generation is no longer current. A short wait for any other lock
-- fails the call, so that one command cannot hold up the rest.
create or replace function {{settle_together}}(args jsonb) returns json
language plpgsql {{$indexed}} set lock_timeout = '200ms' as $$
declare
  settled bigint[];
  places bigint[];
  types text[];
  ids text[];
  lanes text[];
  events jsonb;
begin
  with held as materialized (
    select o.seq, g.ordinality as place
    from rows from (jsonb_to_recordset(args->'commands') as (seq bigint, claim text, generation integer)) with ordinality g
    cross join lateral (
      select o.seq from {{outbox}} o
      where o.seq = g.seq and o.claim = g.claim and (select generation from {{consumers}} where saga_type = o.saga_type) = g.generation
      for update skip locked) o
  ), removed as (
    delete from {{outbox}} o using held h where o.seq = any (array[h.seq]) returning o.seq, h.place, o.saga_type, o.saga_id, o.lane
  )
  select array_agg(seq), array_agg(place), array_agg(saga_type), array_agg(saga_id), array_agg(lane)
  into settled, places, types, ids, lanes from removed;

  select jsonb_agg(e.event order by p.place, e.place) into events
  from unnest(places) p (place), jsonb_array_elements(args->'commands'->(p.place::integer - 1)->'events') with ordinality e (event, place);
  if events is not null then
    perform {{store_events}}(events);
  end if;

  perform {{advance_lane}}(r.of_type, r.of_id, r.lane) from unnest(types, ids, lanes) r (of_type, of_id, lane)
  where (select true from {{outbox}} where saga_type = r.of_type and saga_id = r.of_id order by saga_id, seq limit 1);
  return coalesce(to_json(settled), '[]');
end
$$;
