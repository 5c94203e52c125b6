-- The instance and the queue of each subject, in order, as far as `maxBytes` allows, all in one snapshot.
-- `table` is null when the app's own store keeps the instances.
-- A line of `subjects` is: saga id, second key, seq, run. One of `deadlines` is: saga id, name, key, id.
-- Gives the ids of the deadlines that are still set, then a line for each subject: queue, version, upgrade count, ended, state.
create or replace function {{load_subjects}}(args jsonb, subjects text, deadlines text) returns text
language plpgsql stable {{$indexed}} as $$
declare
  of_type text := args->>'sagaType';
  max_bytes integer := args->>'maxBytes';
  has_queues boolean := (select true from {{undelivered}} where saga_type = of_type order by seq limit 1) is not null;
  instance constant text := $sql$concat_ws(E'\x1f', '', i.version, i.upgrade_count, i.ended_at is not null, i.state)$sql$;
  loaded text[] := '{}';
  bytes bigint := 0;
  subject record;
  queue text;
  lines text;
begin
  -- The usual page, small states and no queues, is one statement. A large state makes it give null, unread.
  if args->>'table' is not null and not has_queues then
    execute format($query$
      select case when bool_and(found is distinct from '') and coalesce(sum(octet_length(found)), 0) <= $3
        then string_agg(coalesce(found, ''), E'\x1e') end
      from (
        select (
          select case when pg_column_size(i.state) < 4000 and pg_column_compression(i.state) is null then %s else '' end
          from %I i where i.saga_type = $1 and i.saga_id = {{unquote}}(split_part(line, E'\x1f', 1))) as found
        from string_to_table($2, E'\x1e') line offset 0
      ) f
    $query$, instance, args->>'table') into lines using of_type, subjects, max_bytes;
  end if;

  if lines is null then
    for subject in execute format(
      $query$
        select w.*, %s as instance, $3 and w.run > 0 and (w.saga_id is null or (
          select true from {{undelivered}} u where u.saga_type = $1 and u.saga_id = w.saga_id order by u.lane, u.seq limit 1
        ) is not null) as queued
        from (
          select {{unquote}}(f[1]), {{unquote}}(f[2]), f[3]::bigint, f[4]::integer
          from string_to_table($2, E'\x1e') line, string_to_array(line, E'\x1f', '') f offset 0
        ) w (saga_id, second_key, seq, run)
      $query$,
      case when args->>'table' is null then 'null::text'
        else format('(select %s from %I i where i.saga_type = $1 and i.saga_id = w.saga_id)', instance, args->>'table') end
    ) using of_type, subjects, has_queues loop
      queue := case when subject.queued then {{load_queue}}(of_type, subject.saga_id, subject.second_key, subject.seq, subject.run, max_bytes) end;
      loaded := loaded || concat(queue, subject.instance);
      bytes := bytes + coalesce(octet_length(subject.instance), 0) + coalesce(octet_length(queue), 0);
      exit when bytes >= max_bytes;
    end loop;
    lines := case when loaded <> '{}' then array_to_string(loaded, E'\x1e') end;
  end if;

  return concat_ws(E'\x1e', (
    select coalesce(json_agg(d.id), '[]')
    from string_to_table(deadlines, E'\x1e') line
    cross join lateral (
      select id, check_at from {{$deadlines}} d
      where (d.saga_type, d.saga_id, d.name, d.key)
        = (of_type, {{unquote}}(split_part(line, E'\x1f', 1)), split_part(line, E'\x1f', 2), {{unquote}}(split_part(line, E'\x1f', 3)))
      offset 0
    ) d
    where d.id = split_part(line, E'\x1f', 4) and d.check_at is not null
  ), lines);
end
$$;
