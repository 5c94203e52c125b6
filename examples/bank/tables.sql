create table accounts (
  id text primary key,
  cents bigint not null
);

-- Nothing here is unique, so a command that took effect twice would show as two rows.
create table ledger (
  transfer_id text not null,
  kind text not null, -- debit, credit, refund or reclaim
  account text not null,
  cents bigint not null -- the change to the balance
);
