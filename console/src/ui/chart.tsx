import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

interface Props {
  title: string;
  /** Six hex digits, which must suit both themes: a canvas does not follow the page's. */
  colour: string;
  /** In seconds. */
  times: number[];
  values: number[];
  top: number;
  format: (value: number) => string;
  /** What follows the current value. */
  suffix: string;
}

const HEIGHT = 132;
const SHORTEST_SPAN = 120;
const AXIS = {
  stroke: "#85859a",
  font: "11px Inter, system-ui, sans-serif",
  ticks: { show: false },
};

function timeOfDay(seconds: number): string {
  return new Date(seconds * 1000).toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" });
}

export function Chart(props: Props) {
  const { title, colour, times, values, format, suffix } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;
  const [pointed, setPointed] = useState<number | null>();

  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    const options: uPlot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      hooks: { setCursor: [({ cursor }) => setPointed(cursor.idx)] },
      scales: {
        x: {
          range: (_, first, last) =>
            last ? [Math.min(first, last - SHORTEST_SPAN), last] : [null, null],
        },
        y: { range: () => [0, latest.current.top] },
      },
      series: [{}, { stroke: colour, fill: `${colour}22`, width: 1.5, points: { show: false } }],
      axes: [
        {
          ...AXIS,
          size: 26,
          grid: { show: false },
          incrs: [60, 120, 300, 600, 900, 1800],
          values: (_, at) => at.map(timeOfDay),
        },
        {
          ...AXIS,
          size: 62,
          grid: { stroke: "#85859a26", width: 1 },
          splits: () => [0, latest.current.top / 2, latest.current.top],
          values: (_, at) => at.map(format),
        },
      ],
    };
    const made = (plot.current = new uPlot(options, [[], []], element));
    const resizing = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, []);
  useLayoutEffect(() => plot.current?.setData([times, values]), [times, values]);

  const value = values.at(pointed ?? -1);
  const time = typeof pointed === "number" && times[pointed];
  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <span class="about">{title}</span>
        <strong>{value === undefined ? "–" : format(value)}</strong>
        <span class="about">
          {time ? `at ${new Date(time * 1000).toLocaleTimeString()}` : suffix}
        </span>
      </figcaption>
      <div ref={box} />
    </figure>
  );
}
