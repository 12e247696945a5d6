import { useEffect, useState } from "preact/hooks";

import { useHub, useLive } from "../api/hub";
import type { SeenMessage } from "./answers";
import { TopicTree } from "./tree";

/** Redraws as messages come. Starts afresh after a reconnect, as retained ones may have been cleared meanwhile. */
export function useTopicTree(filter: string): { tree?: TopicTree; error?: string } {
  const { client } = useHub();
  const connections = useLive((hub) => hub.connections);
  const [watch, setWatch] = useState<{ tree?: TopicTree; error?: string }>({});

  useEffect(() => {
    const tree = new TopicTree();
    function onChunk(chunk: unknown) {
      for (const message of chunk as SeenMessage[]) tree.add(message);
      setWatch({ tree });
    }
    return client.stream("watchMessages", [filter], onChunk, ({ message }) => setWatch({ error: message }));
  }, [client, filter, connections]);

  return watch;
}
