import type { VNode } from 'preact';
import type { Input } from '../../../routes.js';
import { brief } from '../format.js';
import { Choice, Field, Search } from '../parts/form.js';
import { Card, Loaded } from '../parts/frame.js';
import { Pager, Table } from '../parts/table.js';
import { Badge, InstanceLink, Time } from '../parts/text.js';
import { useQuery } from '../query.js';
import type { ViewProps } from '../view.js';

export function Instances({ type, params }: ViewProps): VNode {
  const { idleFor, field, key, value, after } = params;
  const status = params.status as Input<'instances'>['status'];
  // A search by field may read every instance, so it is not repeated unasked.
  const query = useQuery(
    'instances',
    { type, status, idleFor, field, key, value, after },
    { once: field !== undefined },
  );
  const keys = useQuery('graph', { sagaType: type }, { once: true }).data?.items[0]?.keys ?? [];
  const nothing =
    (status ?? idleFor ?? field ?? key ?? after) ? 'No instance matches.' : 'No instance has started yet.';
  return (
    <>
      <div class="searches">
        <Search view="instance" fixed={{ type }} submit="Open">
          <Field name="id" label="Saga id" required />
        </Search>
        {keys.map((name) => (
          <Search
            key={name}
            view="instances"
            fixed={{ type, key: name }}
            params={key === name ? params : {}}
            submit="Find"
          >
            <Field name="value" label={`Key: ${name}`} required />
          </Search>
        ))}
        <Search view="instances" fixed={{ type }} params={key === undefined ? params : {}} submit="Search">
          <Choice name="status" label="Status" choices={['active', 'ended']} />
          <Field name="idleFor" label="Idle for" placeholder="30m" />
          <Field name="field" label="State field" />
          <Field name="value" label="Field value" />
        </Search>
      </div>
      <Loaded query={query}>
        {({ items, next }) => (
          <Card title="Instances">
            <Table
              rows={items}
              keyOf={({ id }) => id}
              empty={next === null ? nothing : 'None so far. The search goes on with the next page.'}
              columns={[
                ['Id', ({ id }) => <InstanceLink type={type} id={id} />],
                [
                  'Status',
                  ({ endedAt }) => (
                    <>
                      <Badge status={endedAt ? 'ended' : 'active'} /> {endedAt && <Time at={endedAt} />}
                    </>
                  ),
                ],
                ['State', ({ state }) => <code class="muted">{brief(state)}</code>, 'wide'],
              ]}
            />
            <Pager after={after} next={next} />
          </Card>
        )}
      </Loaded>
    </>
  );
}
