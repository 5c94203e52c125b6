-- Appends an event to a stream in the caller's transaction, and gives the stream's version.
create or replace function {{append}}(
  stream text, type text, data text, expected_version integer default null, id text default null, metadata text default null
) returns integer
language plpgsql set search_path from current as $$
declare
  event jsonb := {{check_event}}(type, data, id, metadata);
  result jsonb;
begin
  if stream is null or octet_length(stream) not between 1 and 512 then
    raise exception using errcode = 'invalid_parameter_value', message = 'A stream name is 1 to 512 bytes.';
  end if;
  result := {{store_events}}(jsonb_build_array(event || jsonb_build_object('stream', stream)), expected_version);
  if result->'conflict' is not null then
    raise exception using errcode = 'SG004', message = format(
      'The stream %s is at version %s, not %s. Read it again, then retry.', to_json(stream), result->'version', expected_version);
  end if;
  return result->>'version';
end
$$;
