-- How many events a saga type has yet to read. Past `sample` rows, the rest is taken to look like them.
-- An event's partition is not stored, so one that only some partitions have passed counts in proportion.
create or replace function {{read_lag}}(args jsonb) returns json language plpgsql stable {{$indexed}} as $$
declare
  of_type text := args->>'sagaType';
  sample integer := args->>'sample';
  heads jsonb := (select jsonb_object_agg(topic, head) from {{topics}});
  events numeric := 0;
  is_estimate boolean := false;
  oldest bigint;
  each_topic text;
  reads jsonb;
  head bigint;
  checkpoints bigint[];
  seen record;
  last_seq bigint;
begin
  for each_topic, reads in
    select r.key, r.value from {{consumers}} c, jsonb_each(c.reads) r where c.saga_type = of_type and r.value <> '{}'
  loop
    head := heads->each_topic;
    checkpoints := array(
      select case each_topic when 'capture' then capture_checkpoint else event_store_checkpoint end
      from {{partitions}} where saga_type = of_type order by 1);

    select count(*) as total, max(position) as last, count(*) filter (where wanted) as wanted, min(seq) filter (where wanted) as first,
      coalesce(sum(width_bucket(position - 1, checkpoints)) filter (where wanted), 0)::numeric / cardinality(checkpoints) as unread
    into seen from (
      select position, seq, position > (reads->type)::bigint as wanted from {{positions}}
      where topic = each_topic and position > checkpoints[1] order by position limit sample
    ) p;
    events := events + seen.unread;
    oldest := least(oldest, seen.first);
    is_estimate := is_estimate or seen.unread <> seen.wanted;
    if seen.total = sample and seen.last < head then
      events := events + (select avg(head - greatest(c, seen.last)) from unnest(checkpoints) c) * seen.wanted / sample;
      is_estimate := true;
    end if;

    select count(*) as total, min(seq) as low, max(seq) as last, count(*) filter (where wanted) as wanted, min(seq) filter (where wanted) as first
    into seen from (select seq, reads ? type as wanted from {{unnumbered}} where topic = each_topic order by seq limit sample) u;
    events := events + seen.wanted;
    oldest := least(oldest, seen.first);
    last_seq := (select seq from {{unnumbered}} where topic = each_topic order by seq desc limit 1);
    if last_seq > seen.last then
      events := events + seen.wanted::numeric * (last_seq - seen.last) / (seen.last - seen.low + 1);
      is_estimate := true;
    end if;
  end loop;

  return json_build_object('events', ceil(events), 'isEstimate', is_estimate, 'heads', heads, 'since', {{to_ms}}(coalesce(
    (select stored_at from {{capture}} where seq = oldest), (select stored_at from {{event_store}} where seq = oldest))));
end
$$;
