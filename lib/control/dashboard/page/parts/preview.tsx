import type { VNode } from 'preact';
import type { Output } from '../../../routes.js';
import { counted } from '../format.js';
import { Empty } from './frame.js';
import { Effects } from './step.js';
import { Badge, Id, Sentence } from './text.js';

export function RetryPreview({ result: { preview = [], truncated } }: { result: Output<'retry'> }): VNode {
  if (preview.length === 0) return <Empty>No message has failed, so there is nothing to preview.</Empty>;
  const failing = preview.filter(({ outcome }) => outcome === 'failed').length;
  const applied = preview.filter(({ outcome }) => outcome === 'applied').length;
  return (
    <>
      <div class={`notice ${failing > 0 ? 'bad' : applied > 0 ? 'good' : 'warn'}`} aria-live="polite">
        <p>
          <strong>
            {failing > 0
              ? `${counted(failing, 'message')} would fail again. Mend the cause first.`
              : `${counted(applied, 'message')} would be applied.`}
          </strong>
          {truncated && ' The retry covers more messages than this preview tried.'}
        </p>
      </div>
      <ol class="previews">
        {preview.map(({ messageId, type, sagaId, outcome, explanation, step }) => (
          <li key={messageId}>
            <div class="line">
              <strong>{type}</strong>
              {sagaId !== null && <Id id={sagaId} />}
              <Badge status={outcome} />
            </div>
            {step && outcome === 'applied' ? (
              <Effects step={step} />
            ) : (
              <p>
                <Sentence text={explanation} />
              </p>
            )}
          </li>
        ))}
      </ol>
    </>
  );
}
