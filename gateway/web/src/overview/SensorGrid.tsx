/** Only the rows near the screen exist, so thousands of sensors open and scroll as fast as a few. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Sensor } from "../api/state";
import { useNow } from "../clock";
import { formatAge } from "../format";
import { useWidth } from "../ui/measure";
import { cardHeight, SensorCard } from "./SensorCard";

interface Props {
  sensors: Sensor[];
  firing: ReadonlySet<string>;
  isLive: boolean;
  only: string;
}

// All lengths are in rem.
const NARROWEST_CARD = 19;
const GAP = 1;
const BEYOND_SCREEN = 20; // more than a row, so that the Tab key always has a next card to go to
const SCROLL_STEP = 4;

export function SensorGrid({ sensors, firing, isLive, only }: Props) {
  const now = useNow();
  const box = useRef<HTMLDivElement>(null);
  const [rem] = useState(() => parseFloat(getComputedStyle(document.documentElement).fontSize));
  const width = useWidth(box) / rem;
  const columns = Math.max(1, Math.floor((width + GAP) / (NARROWEST_CARD + GAP)));
  const [screenTop, setScreenTop] = useState(0);

  useLayoutEffect(() => {
    const follow = () => {
      const top = -(box.current?.getBoundingClientRect().top ?? 0) / rem;
      setScreenTop(Math.round(top / SCROLL_STEP) * SCROLL_STEP);
    };
    follow();
    addEventListener("scroll", follow);
    return () => removeEventListener("scroll", follow);
  }, [rem]);

  const [from, to] = [screenTop - BEYOND_SCREEN, screenTop + innerHeight / rem + BEYOND_SCREEN];
  const { shown, above, heights, total } = layOut(sensors, columns, only, from, to);
  return (
    <div ref={box} class="cards-room" style={{ height: `${total}rem`, paddingTop: `${above}rem` }}>
      <div
        class="cards"
        style={{
          gridTemplate: `${heights.map((h) => `${h}rem`).join(" ")} / repeat(${columns}, minmax(0, 1fr))`,
        }}
      >
        {width > 0 &&
          shown.map((sensor) => (
            <SensorCard
              key={sensor.id}
              {...{ sensor, isLive, only }}
              age={formatAge(now - sensor.lastSeen)}
              isFiring={firing.has(sensor.id)}
            />
          ))}
      </div>
    </div>
  );
}

function layOut(sensors: Sensor[], columns: number, only: string, from: number, to: number) {
  const layout = { shown: [] as Sensor[], heights: [] as number[], above: 0, total: 0 };
  for (let index = 0; index < sensors.length; index += columns) {
    const row = sensors.slice(index, index + columns);
    const height = Math.max(...row.map((sensor) => cardHeight(sensor, only)));
    if (layout.total + height < from) layout.above += height + GAP;
    else if (layout.total < to) {
      layout.shown.push(...row);
      layout.heights.push(height);
    }
    layout.total += height + GAP;
  }
  return layout;
}
