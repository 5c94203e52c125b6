-- Takes a command out of the outbox and makes the next of its lane due. Gives a null row if the claim is not the current one.
create or replace function {{remove_command}}(of_seq bigint, of_claim text) returns {{outbox}}
language plpgsql {{$indexed}} as $$
declare
  command {{outbox}};
begin
  delete from {{outbox}} where seq = of_seq and claim is not distinct from of_claim returning * into command;
  perform {{advance_lane}}(command.saga_type, command.saga_id, command.lane);
  return command;
end
$$;
