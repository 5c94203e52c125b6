-- Takes a command out of the outbox and wakes its instance's next one. Gives a null row if the claim is not the current one.
create or replace function {{remove_command}}(of_seq bigint, of_claim text) returns {{outbox}}
language plpgsql {{$indexed}} as $$
declare
  command {{outbox}};
begin
  delete from {{outbox}} where seq = of_seq and claim is not distinct from of_claim returning * into command;
  update {{outbox}} set due_at = {{clock}}()
  where due_at is null and status = 'pending' and seq = (
    select o.seq from {{outbox}} o where o.saga_type = command.saga_type and o.saga_id = command.saga_id order by o.saga_id, o.seq limit 1);
  return command;
end
$$;
