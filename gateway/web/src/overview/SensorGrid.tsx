import { useEffect, useRef, useState } from "preact/hooks";

import type { Sensor } from "../api/state";
import { useNow } from "../clock";
import { formatAge } from "../format";
import { SensorCard } from "./SensorCard";

// Cards are added as the reader nears the end, so thousands of sensors open as fast as a few.
const BATCH = 60;

export function SensorGrid({ sensors, isLive }: { sensors: Sensor[]; isLive: boolean }) {
  const now = useNow();
  const [shown, setShown] = useState(BATCH);
  const end = useRef<HTMLDivElement>(null);
  const hasMore = sensors.length > shown;

  useEffect(() => {
    if (!hasMore || !end.current) return;
    const observer = new IntersectionObserver(
      (entries) => {
        if (entries.some((entry) => entry.isIntersecting)) setShown(shown + BATCH);
      },
      { rootMargin: "100%" },
    );
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [shown, hasMore]);

  return (
    <>
      <div class="cards">
        {sensors.slice(0, shown).map((sensor) => (
          <SensorCard
            key={sensor.id}
            sensor={sensor}
            age={formatAge(now - sensor.lastSeen)}
            isLive={isLive}
          />
        ))}
      </div>
      <div ref={end} />
    </>
  );
}
