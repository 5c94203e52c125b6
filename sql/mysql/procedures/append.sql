-- Appends an event to a stream in the transaction of the caller, and gives the version of the stream.
create procedure {{append}}(
  in stream {{$text}}, in type {{$text}}, in data {{$text}},
  in expected_version integer, in id {{$text}}, in metadata {{$text}}
) sql security invoker
begin
  declare version integer;
  if stream is null or length(stream) not between 1 and 512 or instr(cast(stream as binary), char(0)) > 0 then
    signal sqlstate '22023' set message_text = 'A stream name is 1 to 512 bytes, with no NUL.';
  end if;
  call {{check_and_write}}(stream, type, data, expected_version, id, metadata, version);
  select version;
end;
