-- Makes the next command of a lane due. Call it after removing one, in a statement of its own, so that it sees a command
-- that lost its due time behind that one.
create or replace function {{advance_lane}}(of_type text, of_id text, of_lane text) returns void language plpgsql as $$
declare
  head bigint;
begin
  loop
    head := {{first_in_lane}}(of_type, of_id, of_lane);
    exit when head is null;
    update {{outbox}} set due_at = {{clock}}() where seq = head and due_at is null and status = 'pending';
    exit when found;
    -- Someone may be removing that one too. Each would then see the other's command, and leave the third waiting for good.
    perform from {{outbox}} where seq = head for key share;
    exit when found;
  end loop;
end
$$;
