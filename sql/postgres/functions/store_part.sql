-- Keeps one part of a value that is too big for one call. Parts that nobody came for are removed after an hour.
create or replace function {{store_part}}(of_id text, of_place integer, bytes bytea) returns void language plpgsql as $$
begin
  delete from {{parts}} where ctid = any (array(
    select ctid from {{parts}} where stored_at < clock_timestamp() - interval '1 hour' for update skip locked));
  insert into {{parts}} (id, place, body) values (of_id, of_place, bytes) on conflict do nothing;
end
$$;
