import type { VNode } from 'preact';
import type { Deadline } from '../../../schemas.js';
import { Card, Heading, Loaded } from '../parts/frame.js';
import { Scope } from '../parts/scope.js';
import { DeadlineName } from '../parts/step.js';
import { Pager, Table } from '../parts/table.js';
import { Badge, InstanceWithType, Time } from '../parts/text.js';
import { useQuery } from '../query.js';
import type { ViewProps } from '../view.js';

const STATUSES: Deadline['status'][] = ['pending', 'due'];

export function DeadlineTable(props: { rows: readonly Deadline[]; isOfOneInstance?: boolean; empty?: string }): VNode {
  return (
    <Table
      rows={props.rows}
      keyOf={({ sagaType, sagaId, name, key }) => [sagaType, sagaId, name, key]}
      empty={props.empty}
      columns={[
        ['Deadline', (row) => <DeadlineName of={row} />],
        !props.isOfOneInstance && ['Instance', (row) => <InstanceWithType of={row} />],
        ['Status', ({ status }) => <Badge status={status} />],
        ['Due', ({ dueAt }) => <Time at={dueAt} />],
        ['Waits for', ({ explanation }) => explanation, 'wide'],
      ]}
    />
  );
}

export function Deadlines(props: ViewProps): VNode {
  const { sagaType, sagaId, after } = props.params;
  const status = props.params.status as Deadline['status'] | undefined;
  return (
    <>
      <Heading title="Deadlines" />
      <Scope {...props} view="deadlines" statuses={STATUSES} />
      <Loaded query={useQuery('deadlines', { sagaType, sagaId, status, after })}>
        {({ items, next }) => (
          <Card title="Scheduled, by instance">
            <DeadlineTable
              rows={items}
              empty={(status ?? sagaType ?? after) ? 'No deadline matches.' : 'No deadline is scheduled.'}
            />
            <Pager after={after} next={next} />
          </Card>
        )}
      </Loaded>
    </>
  );
}
