-- The one way into both topics: all of the events or none, in the open transaction or else in one of its own.
-- Both lists are fields, each after its length in seven digits, which is exact for any text and cheap to walk.
-- An event is five: id, stream (empty for capture), type, data and metadata.
-- The refusal is null, 0 for a stream at another version, or the place of an event whose id is taken.
-- Unless two writers race for one id, it locks by primary key only, so that a caller at REPEATABLE READ holds no gaps.
create procedure {{write_events}}(
  in streams longblob, in events longblob, in expected_version integer,
  out written integer, out stream_version integer, out refusal integer
) sql security invoker
begin
  declare callers_id bigint unsigned default last_insert_id();
  declare is_own, is_stale, is_raced boolean default false;
  declare next_byte integer default 1;
  declare size, place integer default 0;
  declare of_seq bigint;
  declare of_id, of_stream, of_type, known_stream, known_type varbinary(512);
  declare of_data, of_metadata, known_data {{$text}};
  declare continue handler for not found begin end;
  declare continue handler for 1062 set is_raced = true;
  declare exit handler for sqlexception
  begin
    -- A deadlock has taken the savepoint with it.
    declare continue handler for 1305 begin end;
    if is_own then rollback; else rollback to sagaline_events; end if;
    resignal;
  end;

  -- A savepoint lasts only inside a transaction.
  begin
    declare continue handler for 1305 set is_own = true;
    savepoint sagaline_events;
    rollback to sagaline_events;
  end;
  if is_own then start transaction; end if;

  -- Lock before drawing from the sequence, so that its order is the order of each stream.
  while next_byte <= length(streams) do
    set size = substring(streams, next_byte, 7), of_stream = substring(streams, next_byte + 7, size), next_byte = next_byte + 7 + size;
    insert into {{streams}} (stream, version) values (of_stream, 0) on duplicate key update version = version;
    select version into stream_version from {{streams}} where stream = of_stream for update;
  end while;
  set is_stale = (expected_version <> stream_version) is true, written = 0, next_byte = 1;

  while refusal is null and next_byte <= length(events) do
    set size = substring(events, next_byte, 7), of_id = substring(events, next_byte + 7, size), next_byte = next_byte + 7 + size;
    set size = substring(events, next_byte, 7), of_stream = substring(events, next_byte + 7, size), next_byte = next_byte + 7 + size;
    set size = substring(events, next_byte, 7), of_type = substring(events, next_byte + 7, size), next_byte = next_byte + 7 + size;
    set size = substring(events, next_byte, 7), of_data = substring(events, next_byte + 7, size), next_byte = next_byte + 7 + size;
    set size = substring(events, next_byte, 7), of_metadata = substring(events, next_byte + 7, size), next_byte = next_byte + 7 + size;
    set place = place + 1, is_raced = false, known_type = null, known_stream = of_stream;

    -- Looking first spares a repeated event the gap lock that a refused insert takes.
    if length(of_stream) = 0 then
      select type, data into known_type, known_data from {{capture}} where id = of_id;
    else
      select stream, type, data into known_stream, known_type, known_data from {{event_store}} where id = of_id;
    end if;

    -- An append that is repeated after its reply was lost is no conflict.
    -- This is settled before any insert, since undoing one would leave its gap locked.
    if known_type is null and is_stale then
      set refusal = 0;
    elseif known_type is null then
      insert into {{unnumbered}} (topic, type, bytes)
      values (if(length(of_stream) = 0, 'capture', 'event-store'), of_type, length(of_data) + length(of_metadata));
      set of_seq = last_insert_id();
      if length(of_stream) = 0 then
        insert into {{capture}} (seq, id, type, data, metadata, stored_at)
        values (of_seq, of_id, of_type, of_data, of_metadata, utc_timestamp(3));
        if is_raced then
          select type, data into known_type, known_data from {{capture}} where id = of_id lock in share mode;
        end if;
      else
        select version into stream_version from {{streams}} where stream = of_stream for update;
        insert into {{event_store}} (seq, id, stream, version, type, data, metadata, stored_at)
        values (of_seq, of_id, of_stream, stream_version + 1, of_type, of_data, of_metadata, utc_timestamp(3));
        if is_raced then
          select stream, type, data into known_stream, known_type, known_data from {{event_store}} where id = of_id lock in share mode;
        else
          set stream_version = stream_version + 1;
          update {{streams}} set version = stream_version where stream = of_stream;
        end if;
      end if;

      if not is_raced then
        set written = written + 1;
      elseif known_type is null then
        signal sqlstate '45000' set message_text = 'An event has a number that is taken. Set the auto_increment of the unnumbered table past the highest seq.';
      else
        delete from {{unnumbered}} where seq = of_seq;
      end if;
    end if;

    if known_type <> of_type or known_stream <> of_stream then
      set refusal = place;
    elseif known_type is not null and cast(known_data as binary) <> cast(of_data as binary) then
      if not (json_valid(known_data) and json_valid(of_data)) then
        set refusal = place;
      -- Each server reads one of these two comments.
      elseif (/*M! json_equals(known_data, of_data) */ /*!80000 cast(known_data as json) = cast(of_data as json) */) is not true then
        set refusal = place;
      end if;
    end if;
  end while;

  if is_own and refusal is null then commit;
  elseif is_own then rollback;
  elseif refusal is not null then rollback to sagaline_events;
  end if;
  do last_insert_id(callers_id);
end;
