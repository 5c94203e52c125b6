-- Publishes an event to capture in the transaction of the caller, and gives its id.
create procedure {{publish}}(in type {{$text}}, in data {{$text}}, in id {{$text}}, in metadata {{$text}}) sql security invoker
begin
  declare stream_version integer;
  call {{check_and_write}}('', type, data, null, id, metadata, stream_version);
  select id;
end;
