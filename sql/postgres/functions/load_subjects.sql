-- The instance and the queue of each subject, in order, as far as `maxBytes` allows, all in one snapshot.
-- `table` is null when the app's own store keeps the instances.
create or replace function {{load_subjects}}(args jsonb) returns text language plpgsql stable {{$indexed}} as $$
declare
  of_type text := args->>'sagaType';
  max_bytes integer := args->>'maxBytes';
  has_queues boolean := (select true from {{undelivered}} where saga_type = of_type order by seq limit 1) is not null;
  loaded text[] := '{}';
  bytes bigint := 0;
  subject record;
  queue text;
  small text;
begin
  -- The usual page, small states and no queues, is one statement. A large state makes it give null, unread.
  if args->>'table' is not null and not has_queues then
    execute format($query$
      select case when bool_and(found <> '') and sum(octet_length(found)) <= $3 then string_agg(found, ',') end
      from (
        select coalesce((
          select case when pg_column_size(i.state) < 4000 and pg_column_compression(i.state) is null
            then concat('[[', to_json(i.state::text), ',', i.upgrade_count, case when i.ended_at is null then ',false,' else ',true,' end, i.version, '],[]]')
            else '' end
          from %I i where i.saga_type = $1 and i.saga_id = w.subject->>'sagaId'), '[null,[]]') as found
        from jsonb_array_elements($2) w (subject) offset 0
      ) f
    $query$, args->>'table') into small using of_type, args->'subjects', max_bytes;
  end if;

  if small is not null then
    loaded := array[small];
  else
    for subject in execute format(
      $query$
        select w.*, %s as instance, $3 and w.run > 0 and (w."sagaId" is null or (
          select true from {{undelivered}} u where u.saga_type = $1 and u.saga_id = w."sagaId" order by u.lane, u.seq limit 1
        ) is not null) as queued
        from jsonb_to_recordset($2) w ("sagaId" text, "secondKey" text, seq bigint, run integer)
      $query$,
      case when args->>'table' is null then 'null::text' else format(
        '(select json_build_array(i.state::text, i.upgrade_count, i.ended_at is not null, i.version)::text
          from %I i where i.saga_type = $1 and i.saga_id = w."sagaId")', args->>'table') end
    ) using of_type, args->'subjects', has_queues loop
      queue := case when subject.queued then {{load_queue}}(of_type, subject."sagaId", subject."secondKey", subject.seq, subject.run, max_bytes) end;
      loaded := loaded || ('[' || coalesce(subject.instance, 'null') || ',' || coalesce(queue, '[]') || ']');
      bytes := bytes + coalesce(octet_length(subject.instance), 0) + coalesce(octet_length(queue), 0);
      exit when bytes >= max_bytes;
    end loop;
  end if;

  return '{"subjects":[' || array_to_string(loaded, ',') || '],"deadlines":' || (
    select coalesce(json_agg(d.id), '[]')
    from jsonb_to_recordset(args->'deadlines') w ("sagaId" text, type text, key text, id text)
    cross join lateral (
      select id, check_at from {{$deadlines}} d where (d.saga_type, d.saga_id, d.name, d.key) = (of_type, w."sagaId", w.type, w.key) offset 0
    ) d
    where d.id = w.id and d.check_at is not null
  ) || '}';
end
$$;
