-- An id from a field of a line. One that holds a separator or a quote comes as a JSON string.
create or replace function {{unquote}}(field text) returns text language sql immutable as $$
  select case when field ^@ '"' then field::json #>> '{}' else field end
$$;
