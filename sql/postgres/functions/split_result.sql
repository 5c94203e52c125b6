-- A result as rows of `row_bytes`, for a client whose rows and responses are limited. What is over `max_bytes`
-- is kept in parts under `of_id`, since the statement may have written and cannot run again; a null row says so.
create or replace function {{split_result}}(result text, row_bytes integer, max_bytes integer, of_id text)
returns setof bytea language plpgsql strict as $$
declare
  bytes bytea := convert_to(result, 'UTF8');
begin
  return query select substring(bytes from at for row_bytes) from generate_series(1, least(length(bytes), max_bytes), row_bytes) at;
  if length(bytes) > max_bytes then
    for place in 1 .. (length(bytes) - 1) / max_bytes loop
      perform {{store_part}}(of_id, place, substring(bytes from place * max_bytes + 1 for max_bytes));
    end loop;
    return next null;
  end if;
end
$$;
