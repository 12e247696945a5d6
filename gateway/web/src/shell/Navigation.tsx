import { useEffect, useRef } from "preact/hooks";

import { useHub, useLive } from "../api/hub";
import { Link } from "../ui/Link";
import { VIEWS } from "./views";

export function Navigation({ current }: { current?: string }) {
  const { isAdmin } = useHub();
  const firing = useLive((hub) => hub.alerts.length);
  const bar = useRef<HTMLElement>(null);
  useEffect(() => {
    // On a phone the bar scrolls sideways.
    const link = bar.current?.querySelector<HTMLElement>("[aria-current]");
    if (link) bar.current?.scrollTo({ left: link.offsetLeft - (innerWidth - link.offsetWidth) / 2 });
  }, [current]);

  return (
    <div class="top">
      <nav ref={bar} class="navigation" aria-label="Views">
        {VIEWS.filter((view) => !view.under && (isAdmin || !view.adminOnly)).map(({ id, title }) => (
          <Link key={id} to={{ view: id }} aria-current={id === current ? "page" : undefined}>
            {title}
            {id === "alerts" && firing > 0 && <span class="tag bad">{firing}</span>}
          </Link>
        ))}
      </nav>
    </div>
  );
}
