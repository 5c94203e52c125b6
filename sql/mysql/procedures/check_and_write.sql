-- The checks that the library makes in JavaScript, for an event that comes through SQL.
create procedure {{check_and_write}}(
  in stream {{$text}}, in type {{$text}}, in data {{$text}},
  in expected_version integer, inout id {{$text}}, in metadata {{$text}},
  out stream_version integer
) sql security invoker
begin
  declare fault varchar(128);
  declare written, refusal integer;
  declare backslash {{$text}} default char(92);
  -- On MariaDB, json_valid passes unknown escapes and unfinished numbers, which no consumer could read. ~ stands for a backslash.
  declare json_tokens {{$text}} default replace(
    '^(?:"(?:[^"~~~x00-~x1f]++|~~["~~/bfnrtu])*+"|-?[0-9]++(?:[.][0-9]++)?(?:[eE][+-]?[0-9]++)?|true|false|null|[][{}:,~s])*+~z',
    '~', backslash);
  declare plain_data, plain_metadata {{$text}};
  set metadata = coalesce(metadata, '{}'), id = coalesce(id, convert(uuid() using utf8mb4));
  -- For checking only: the servers refuse a lone surrogate.
  set plain_data = replace(replace(data, concat(backslash, 'ud'), concat(backslash, 'u1')), concat(backslash, 'uD'), concat(backslash, 'u1'));
  set plain_metadata = replace(replace(metadata, concat(backslash, 'ud'), concat(backslash, 'u1')), concat(backslash, 'uD'), concat(backslash, 'u1'));

  if type is null or length(type) not between 1 and 100 or type regexp '[^A-Za-z0-9._-]' then
    set fault = 'An event type is 1 to 100 characters of A-Z, a-z, 0-9, ".", "_" and "-".';
  elseif length(id) not between 1 and 512 or instr(cast(id as binary), char(0)) > 0 then
    set fault = 'An event id is 1 to 512 bytes, with no NUL. Pass null for a generated one.';
  elseif data is null then
    set fault = 'The data is null. Pass JSON as text.';
  elseif length(data) > 262144 then
    set fault = concat('The data is ', length(data), ' bytes; the limit is 256 KiB. Store the bulk elsewhere and pass a reference.');
  elseif length(metadata) > 8192 then
    set fault = concat('The metadata is ', length(metadata), ' bytes; the limit is 8 KiB.');
  elseif not json_valid(plain_data) /*M! or data not regexp json_tokens */ or json_depth(plain_data) > 64 then
    set fault = 'The data is not valid JSON, or has values more than 64 deep (31 on MariaDB).';
  elseif not json_valid(plain_metadata) /*M! or metadata not regexp json_tokens */ or json_type(plain_metadata) <> 'OBJECT' or exists (
    select 1 from json_table(plain_metadata, '$.*' columns (item json path '$')) m where not json_type(m.item) <=> 'STRING'
  ) then
    set fault = 'The metadata must be a JSON object whose values are strings.';
  end if;
  if fault is not null then
    signal sqlstate '22023' set message_text = fault;
  end if;

  call {{write_events}}(
    if(length(stream) = 0, '', concat(lpad(length(stream), 7, '0'), stream)),
    concat(
      lpad(length(id), 7, '0'), id, lpad(length(stream), 7, '0'), stream, lpad(length(type), 7, '0'), type,
      lpad(length(data), 7, '0'), data, lpad(length(metadata), 7, '0'), metadata),
    expected_version, written, stream_version, refusal);
  if refusal = 0 then
    set fault = concat('The stream is at version ', stream_version, ', not ', expected_version, '. Read it again, then retry.');
    signal sqlstate 'SG004' set message_text = fault;
  elseif refusal > 0 then
    signal sqlstate 'SG003' set message_text = 'The event id is already stored with another type, stream or data. Give each event its own id.';
  end if;
end;
