-- The first rows of a query that takes `args` as $1, as far as the limits allow. It reads no further than it gives.
-- It is planned with its arguments, so that an absent filter drops out and a given one can use its index.
create or replace function {{read_list}}(query text, args jsonb, max_rows integer, max_bytes integer) returns text
language plpgsql stable {{$indexed}} set plan_cache_mode = force_custom_plan as $$
declare
  listed text[] := '{}';
  bytes bigint := 0;
  more boolean := false;
  item text;
begin
  for item in execute format('select to_json(r)::text from (%s limit %s) r', query, max_rows + 1) using args loop
    bytes := bytes + octet_length(item);
    more := cardinality(listed) = max_rows or (cardinality(listed) > 0 and bytes > max_bytes);
    exit when more;
    listed := listed || item;
  end loop;
  return '{"rows":[' || array_to_string(listed, ',') || '],"more":' || more || '}';
end
$$;
