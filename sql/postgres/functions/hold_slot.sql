-- Takes or renews a slot, or lines up to succeed its holder. The latest to ask is the successor.
create or replace function {{hold_slot}}(args jsonb) returns jsonb language plpgsql as $$
declare
  me text := args->>'worker';
  lease interval := (args->>'timeout')::float8 * interval '1 ms';
  slot {{slots}};
begin
  insert into {{slots}} as s (name, holder, expires_at) values (args->>'name', me, clock_timestamp() + lease)
  on conflict (name) do update set holder = s.holder returning * into slot;

  if slot.holder = me or slot.expires_at <= clock_timestamp() then
    update {{slots}} set holder = me, expires_at = clock_timestamp() + lease, successor = nullif(successor, me) where name = slot.name;
    return to_jsonb(case when slot.successor <> me and slot.successor_until > clock_timestamp() then 'relieved' else 'held' end);
  elsif (args->>'isNew')::boolean or slot.successor = me then
    update {{slots}} set successor = me, successor_until = clock_timestamp() + lease / 3 where name = slot.name;
    return '"waiting"';
  end if;
  return '"lost"';
end
$$;
