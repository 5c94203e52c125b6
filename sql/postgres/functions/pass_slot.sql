-- Gives up a worker's slot, if it has one. Gives the successor that now holds it, if one was waiting.
create or replace function {{pass_slot}}(worker text) returns text language plpgsql as $$
declare
  heir text;
begin
  update {{slots}} set holder = successor, successor = null
  where holder = worker and successor is not null and successor_until > clock_timestamp()
  returning holder into heir;
  delete from {{slots}} where holder = worker;
  return heir;
end
$$;
