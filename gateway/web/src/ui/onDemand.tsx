import type { ComponentType } from "preact";
import { useEffect, useState } from "preact/hooks";

import { useLive } from "../api/hub";
import { ErrorNotice } from "./ErrorNotice";

/** A component whose code is fetched when it is first shown, so that the first load stays small. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>) {
  let Loaded: ComponentType<Props> | undefined;
  return function OnDemand(props: Props) {
    const connections = useLive((hub) => hub.connections);
    const [status, setStatus] = useState("loading");
    useEffect(() => {
      load().then(
        (component) => {
          Loaded = component;
          setStatus("loaded");
        },
        () => setStatus("failed"),
      );
    }, [connections]);
    if (Loaded) return <Loaded {...props} />;
    return status === "failed" ? (
      <ErrorNotice error="This part could not be loaded. Reload the page." />
    ) : null;
  };
}
