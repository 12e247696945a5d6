import { useEffect } from "preact/hooks";

import type { Session } from "../api/session";
import { isAddressable } from "../api/socket";
import { useHub } from "../api/useHub";
import { Overview } from "../overview/Overview";
import { useParameter } from "./address";
import { Banner } from "./Banner";
import { Header } from "./Header";

interface Props {
  session: Session;
  onLost: () => void;
  onSignOut: () => Promise<void>;
}

export function Dashboard({ session, onLost, onSignOut }: Props) {
  const [chosen, choose] = useParameter("hub");
  const hub = chosen || (session.hubs[0] ?? "default");
  // Connecting creates a hub, which a slip in the address should not do.
  const problem = whyNotShown(hub, session);

  useEffect(() => {
    document.title = `${hub} · SensorHub`;
    return () => void (document.title = "SensorHub");
  }, [hub]);

  return (
    <>
      <Header session={session} hub={hub} onChoose={choose} onSignOut={onSignOut} />
      {problem ? (
        <main class="page">
          <section class="notice">
            <h1>Cannot show “{hub}”</h1>
            <p>{problem}</p>
            <a href="/">Go to {session.hubs[0]}</a>
          </section>
        </main>
      ) : (
        <HubPage key={hub} hub={hub} session={session} onLost={onLost} />
      )}
    </>
  );
}

/** Holds the one connection to a hub, for every view of it. */
function HubPage({ hub, session, onLost }: { hub: string; session: Session; onLost: () => void }) {
  const { link, sensors } = useHub(hub, onLost);
  return (
    <>
      {link === "offline" && (
        <Banner title="Offline.">
          {sensors?.length ? "These are the last values received." : "The hub does not answer."} Reconnecting…
        </Banner>
      )}
      <main class="page" aria-busy={link === "connecting"}>
        {sensors && <Overview hub={hub} role={session.role} sensors={sensors} isLive={link === "live"} />}
        {link === "connecting" && <p class="notice connecting">Connecting…</p>}
      </main>
    </>
  );
}

function whyNotShown(hub: string, session: Session): string | null {
  if (!session.hubs.includes(hub)) return "There is no hub of this name, or your token does not reach it.";
  if (!isAddressable(hub)) return "Its name has a character that browsers cannot send in an address.";
  return null;
}
