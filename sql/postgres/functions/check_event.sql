-- The checks that the library makes in JavaScript, for events that come through SQL.
create or replace function {{check_event}}(type text, data text, id text, metadata text) returns jsonb
language plpgsql as $$
declare
  fault text;
begin
  metadata := coalesce(metadata, '{}');
  if type is null or type !~ '^[A-Za-z0-9._-]{1,100}$' then
    fault := 'An event type is 1 to 100 characters of A-Z, a-z, 0-9, ".", "_" and "-".';
  elsif octet_length(id) not between 1 and 512 then
    fault := 'An event id is 1 to 512 bytes. Pass null for a random one.';
  elsif data is null then
    fault := 'The data is null. Pass JSON as text.';
  elsif octet_length(data) > 262144 then
    fault := format('The data is %s bytes; the limit is 256 KiB. Store the bulk elsewhere and pass a reference.', octet_length(data));
  elsif octet_length(metadata) > 8192 then
    fault := format('The metadata is %s bytes; the limit is 8 KiB.', octet_length(metadata));
  elsif jsonb_path_exists({{as_jsonb}}(data), 'strict $.**{64} ? (@.type() == "object" || @.type() == "array")') then
    fault := 'The data is nested more than 64 deep. Flatten it.';
  elsif jsonb_typeof({{as_jsonb}}(metadata)) <> 'object'
    or jsonb_path_exists({{as_jsonb}}(metadata), 'strict $.* ? (@.type() != "string")', silent => true) then
    fault := 'The metadata must be a JSON object whose values are strings.';
  end if;
  if fault is not null then
    raise exception using errcode = 'invalid_parameter_value', message = fault;
  end if;
  return jsonb_build_object('id', coalesce(id, gen_random_uuid()::text), 'type', type, 'data', data, 'metadata', metadata);
end
$$;
