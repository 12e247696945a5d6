/** Only the rows near the screen exist, so thousands of sensors open and scroll as fast as a few. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Sensor } from "../api/state";
import { useNow } from "../clock";
import { formatAge, formatCount, formatNumber } from "../format";
import type { Group } from "../tags/tags";
import { useWidth } from "../ui/measure";
import { GAP, layOut } from "./layout";
import { cardHeight, SensorCard } from "./SensorCard";

interface Selection {
  ids: ReadonlySet<string>;
  set: (sensors: Sensor[], isSelected: boolean) => void;
}

interface Props {
  groups: Group[];
  /** While sensors are being selected. */
  selection?: Selection;
  firing: ReadonlySet<string>;
  isLive: boolean;
  only: string;
}

// All lengths are in rem.
const NARROWEST_CARD = 19;
const BEYOND_SCREEN = 20; // more than a row, so that the Tab key always has a next card to go to
const SCROLL_STEP = 4;

export function SensorGrid({ groups, selection, firing, isLive, only }: Props) {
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
  const heightOf = (sensor: Sensor) => cardHeight(sensor, only);
  const { cells, above, heights, total } = layOut(groups, columns, heightOf, [from, to]);
  return (
    <div ref={box} class="cards-room" style={{ height: `${total}rem`, paddingTop: `${above}rem` }}>
      <div
        class="cards"
        style={{
          gridTemplate: `${heights.map((h) => `${h}rem`).join(" ")} / repeat(${columns}, minmax(0, 1fr))`,
        }}
      >
        {width > 0 &&
          cells.map(({ group, sensor, row, column, span }) => (
            <div
              key={sensor ? `sensor ${sensor.id}` : `group ${group.sensors[0]?.id}`}
              class="cell"
              style={{ gridArea: `${row + 1} / ${column + 1} / auto / span ${span}` }}
            >
              {sensor ? (
                <>
                  {selection && (
                    <Tick label={`Select ${sensor.name}`} sensors={[sensor]} selection={selection} />
                  )}
                  <SensorCard
                    {...{ sensor, isLive, only }}
                    age={formatAge(now - sensor.lastSeen)}
                    isFiring={firing.has(sensor.id)}
                    isInGroup={group.title !== ""}
                  />
                </>
              ) : (
                <Heading {...{ group, selection }} />
              )}
            </div>
          ))}
      </div>
    </div>
  );
}

function Heading({ group: { title, sensors }, selection }: { group: Group; selection?: Selection }) {
  const offline = sensors.filter(({ presence }) => presence === "offline").length;
  return (
    <div class="group-heading">
      {selection && <Tick label={`Select all in ${title}`} {...{ sensors, selection }} />}
      <h2 class="clipped">{title}</h2>
      <span class="muted">
        {formatCount(sensors.length, "sensor")}
        {offline > 0 && `, ${formatNumber(offline)} offline`}
      </span>
    </div>
  );
}

function Tick({ label, sensors, selection }: { label: string; sensors: Sensor[]; selection: Selection }) {
  const count = sensors.filter(({ id }) => selection.ids.has(id)).length;
  return (
    <label class="tick">
      <input
        type="checkbox"
        aria-label={label}
        checked={count === sensors.length}
        indeterminate={count > 0 && count < sensors.length}
        onChange={(event) => selection.set(sensors, event.currentTarget.checked)}
      />
    </label>
  );
}
