-- Of the given second keys, those that an instance has, and whether events still wait in the key's own queue.
create or replace function {{find_second_keys}}(args jsonb) returns json language plpgsql stable {{$indexed}} as $$
declare
  of_type text := args->>'sagaType';
begin
  return (
    select coalesce(json_agg(json_build_object('secondKey', g.second_key, 'sagaId', k.saga_id, 'hasQueue', (
      select true from {{undelivered}} u where u.saga_type = of_type and u.second_key = g.second_key order by u.lane, u.seq limit 1
    ) is not null)), '[]')
    from jsonb_array_elements_text(args->'secondKeys') g (second_key)
    cross join lateral (select saga_id from {{second_keys}} where saga_type = of_type and second_key = g.second_key offset 0) k);
end
$$;
