import type { ComponentChildren, VNode } from 'preact';
import type { Query } from '../query.js';
import { Sentence } from './text.js';

interface Titled {
  readonly title: ComponentChildren;
  /** Goes at the far end of the title's line. */
  readonly aside?: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function Heading({ title, aside, children }: Titled): VNode {
  return (
    <div class="heading">
      <h1>{title}</h1>
      {children}
      <div class="aside">{aside}</div>
    </div>
  );
}

export function Card({ title, aside, children }: Titled): VNode {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        <div class="aside muted">{aside}</div>
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Failure({ error, children }: { error: string; children?: ComponentChildren }): VNode {
  return (
    <div class="notice bad" role="alert">
      <p>
        <Sentence text={error} /> {children}
      </p>
    </div>
  );
}

/** Shows an answer. One that could not be refreshed stays, marked as old. */
export function Loaded<Data>(props: { query: Query<Data>; children: (data: Data) => ComponentChildren }): VNode {
  const { data, error, answeredAt } = props.query;
  return (
    <>
      {error !== undefined && (
        <Failure error={error}>
          {answeredAt !== undefined && `What follows is from ${new Date(answeredAt).toISOString().slice(11, 19)} UTC.`}
        </Failure>
      )}
      {data === undefined ? (
        error === undefined && <Empty>Loading…</Empty>
      ) : (
        <div class={error === undefined ? 'stack' : 'stack stale'}>{props.children(data)}</div>
      )}
    </>
  );
}

export function Facts({ facts }: { facts: Readonly<Record<string, ComponentChildren>> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
