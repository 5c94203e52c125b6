-- Gives positions to a batch of committed events, then says how many, and where the heads are.
-- It is a transaction of its own on the server, so that a frozen client cannot keep the heads locked.
-- Call it at READ COMMITTED, where reading the unnumbered rows waits for no writer.
create procedure {{number_events}}(in batch integer) sql security invoker
begin
  declare started datetime(3) default utc_timestamp(3);
  declare capture_head, event_store_head bigint;
  declare numbered integer;
  declare exit handler for sqlexception begin rollback; resignal; end;

  -- A select of its own: as part of the condition it would lock, and so wait for an open transaction.
  select count(*) into numbered from (select 1 from {{unnumbered}} limit 1) u;
  if numbered > 0 then
    start transaction;
    select head into capture_head from {{topics}} where topic = 'capture' for update;
    select head into event_store_head from {{topics}} where topic = 'event-store' for update;

    -- A new statement, so that its snapshot is taken after the locks.
    insert into {{positions}} (topic, position, seq, type, bytes)
    select topic, if(topic = 'capture', capture_head, event_store_head) + row_number() over (partition by topic order by seq), seq, type, bytes
    from (select seq, topic, type, bytes from {{unnumbered}} order by seq limit batch) u;
    set numbered = row_count();

    delete u from {{positions}} p force index (primary) straight_join {{unnumbered}} u force index (primary) on u.seq = p.seq
    where p.topic = 'capture' and p.position > capture_head;
    set capture_head = capture_head + row_count();
    delete u from {{positions}} p force index (primary) straight_join {{unnumbered}} u force index (primary) on u.seq = p.seq
    where p.topic = 'event-store' and p.position > event_store_head;
    set event_store_head = event_store_head + row_count();

    update {{topics}} set head = if(topic = 'capture', capture_head, event_store_head);
    commit;
  end if;

  select started, numbered, c.head as capture, e.head as `event-store`
  from {{topics}} c, {{topics}} e where c.topic = 'capture' and e.topic = 'event-store';
end;
