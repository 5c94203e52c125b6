create table stock (sku text primary key, free integer not null check (free >= 0));

insert into stock values ('tea', 10), ('pot', 2), ('cup', 0);
