-- Whether a saga type has a record of an event: a step, or an undelivered row.
create or replace function {{was_delivered}}(of_type text, of_topic text, of_position bigint, of_seq bigint) returns boolean
language plpgsql stable as $$
begin
  return exists (select from {{history}} where saga_type = of_type and topic = of_topic and position = of_position)
    or exists (
      select from {{undelivered}}
      where message_id = coalesce((select id from {{capture}} where seq = of_seq), (select id from {{event_store}} where seq = of_seq))
        and saga_type || '' = of_type and topic = of_topic and position = of_position);
end
$$;
