-- The next events that a consumer handles, both topics merged in the order they were written,
-- and for each topic the position through which nothing else is for it.
create or replace function {{read_events}}(consumer {{consumers}}, after jsonb, heads jsonb, max_rows integer, max_bytes integer)
returns json language plpgsql stable {{$indexed}} as $$
begin
  return (
    with scanned as materialized (
      -- Bounded, so that a long run of other types' events cannot make one poll slow.
      select t.topic, t.head, coalesce((
        select p.position from {{positions}} p
        where p.topic = t.topic and p.position between t.after + max_rows * 20 and t.head order by p.position limit 1
      ), t.head) as until, t.after, consumer.reads->t.topic as reads, (consumer.reread_until->t.topic)::bigint as reread_until
      from (select key as topic, value::bigint as head, (after->>key)::bigint as after from jsonb_each_text(heads)) t
    ), candidates as materialized (
      select c.*, max(c.seq) over (partition by c.topic order by c.position) as turn
      from scanned s cross join lateral (
        select p.topic, p.position, p.seq, p.bytes from {{positions}} p
        where p.topic = s.topic and p.position > s.after and p.position <= s.until
          and s.reads <> '{}' and p.position > (s.reads->p.type)::bigint
          and case when p.position > s.reread_until then true
            else not {{was_delivered}}(consumer.saga_type, p.topic, p.position, p.seq) end
        order by p.position limit max_rows + 1
      ) c
    ), ranked as materialized (
      select c.*, row_number() over page as place,
        row_number() over page <= max_rows and sum(c.bytes) over page - c.bytes < max_bytes as included
      from candidates c window page as (order by c.turn, c.position rows unbounded preceding)
    )
    select json_build_object(
      'events', (
        -- A column at a time, which is much cheaper to build than an array for each event.
        select json_build_array(
          array_agg(r.topic), array_agg(r.position), array_agg(e.id), array_agg(e.type), array_agg(e.data), array_agg(e.metadata),
          array_agg({{to_ms}}(e.stored_at)))
        from (select * from ranked where included order by place offset 0) r cross join lateral (
          select id, type, data, metadata, stored_at from {{capture}} where r.topic = 'capture' and seq = r.seq
          union all
          select id, type, data, metadata, stored_at from {{event_store}} where r.topic = 'event-store' and seq = r.seq
          offset 0
        ) e),
      'through', (
        select json_object_agg(s.topic, coalesce(
          (select min(r.position) - 1 from ranked r where r.topic = s.topic and not r.included),
          case when s.reads = '{}' then s.head else s.until end))
        from scanned s))
  );
end
$$;
