-- `claim_next_command` for each of several lanes. It waits for no lock, so no lane holds up another.
create or replace function {{claim_next_commands}}(args jsonb) returns json language plpgsql as $$
begin
  return (
    select json_agg({{claim_next_command}}(args - 'lanes' || lane) order by place)
    from jsonb_array_elements(args->'lanes') with ordinality l (lane, place));
end
$$;
