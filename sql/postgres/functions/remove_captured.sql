-- Retention of the capture topic, oldest first. It keeps what a consumer has yet to read or has not delivered.
create or replace function {{remove_captured}}(args jsonb) returns integer language plpgsql {{$indexed}} as $$
declare
  cutoff timestamptz := {{clock}}() - (args->>'age')::float8 * interval '1 ms';
  removed integer;
begin
  with oldest as materialized (
    select p.seq, c.stored_at from {{positions}} p join {{capture}} c on c.seq = any (array[p.seq])
    where p.topic = 'capture' and p.position <= coalesce((
        select min(t.capture_checkpoint) from {{partitions}} t join {{consumers}} r on r.saga_type = t.saga_type
        where r.reads->'capture' <> '{}'
      ), (select head from {{topics}} where topic = 'capture'))
      and (select true from {{undelivered}} u where u.message_id = c.id limit 1) is null
    order by p.position limit (args->>'limit')::integer
  ), forgotten as (
    delete from {{positions}} p using oldest o where p.seq = any (array[o.seq]) and o.stored_at < cutoff returning p.seq
  )
  delete from {{capture}} c using forgotten f where c.seq = any (array[f.seq]);
  get diagnostics removed = row_count;
  return removed;
end
$$;
