-- An argument that was sent ahead in parts. `ticket` is their id and their count.
create or replace function {{join_parts}}(ticket text) returns text language plpgsql stable as $$
declare
  whole bytea;
begin
  select string_agg(body, '' order by place) into whole from {{parts}} where id = split_part(ticket, ' ', 1)
  having count(*) = split_part(ticket, ' ', 2)::integer;
  if whole is null then
    raise exception using errcode = 'SG001', message = 'The parts of an argument have expired.';
  end if;
  return convert_from(whole, 'UTF8');
end
$$;
