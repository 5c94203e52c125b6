-- The outcome of write_events as one value, which reads the same through any client.
create procedure {{store_events}}(in streams longblob, in events longblob, in expected_version integer) sql security invoker
begin
  declare written, stream_version, refusal integer;
  call {{write_events}}(streams, events, expected_version, written, stream_version, refusal);
  select concat('[', written, ',', coalesce(stream_version, 'null'), ',', coalesce(refusal, 'null'), ']') as outcome;
end;
