import type { VNode } from 'preact';
import { duration, number } from '../format.js';
import type { Sample } from '../samples.js';

const WIDTH = 100;
const HEIGHT = 30;

interface PlotProps {
  readonly samples: readonly Sample[] | undefined;
  readonly of: 'lag' | 'throughput';
}

export function throughputOf(samples: readonly Sample[] | undefined): string {
  const latest = samples?.at(-1)?.throughput;
  return latest === undefined ? '–' : `${number(latest)}/s`;
}

/** A line from zero up to its own peak, over the time that the page has watched. */
export function Plot({ samples = [], of }: PlotProps): VNode {
  const known = samples.filter((sample) => sample[of] !== undefined);
  const peak = Math.max(0, ...known.map((sample) => sample[of] ?? 0));
  const from = known[0]?.at ?? 0;
  const span = (known.at(-1)?.at ?? 0) - from;
  const points =
    span === 0
      ? ''
      : known
          .map((sample) => `${((sample.at - from) / span) * WIDTH},${HEIGHT * (1 - (sample[of] ?? 0) / (peak || 1))}`)
          .join(' ');
  return (
    <svg class={`plot ${of}`} viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" role="img">
      <title>{`Peak ${of} in the last ${duration(span / 1000)}: ${number(peak)}`}</title>
      <line x1="0" x2={WIDTH} y1={HEIGHT} y2={HEIGHT} />
      {points && <polygon points={`0,${HEIGHT} ${points} ${WIDTH},${HEIGHT}`} />}
      {points && <polyline points={points} />}
    </svg>
  );
}
