-- Publishes an event to capture in the caller's transaction, and gives its id.
create or replace function {{publish}}(type text, data text, id text default null, metadata text default null) returns text
language plpgsql set search_path from current as $$
declare
  event jsonb := {{check_event}}(type, data, id, metadata);
begin
  perform {{store_events}}(jsonb_build_array(event));
  return event->>'id';
end
$$;
