import { useEffect, useState } from "preact/hooks";

import type { SeenMessage } from "../api/calls";
import { useHub, useLive } from "../api/hub";
import { TopicTree } from "./tree";

/** Redraws as messages come. Starts afresh after a reconnect, as retained ones may have been cleared meanwhile. */
export function useTopicTree(filter: string): { tree?: TopicTree; error?: string } {
  const { client } = useHub();
  const connections = useLive((hub) => hub.connections);
  const [watch, setWatch] = useState<{ tree?: TopicTree; error?: string }>({});

  useEffect(() => {
    const tree = new TopicTree();
    function onChunk(messages: SeenMessage[]) {
      for (const message of messages) tree.add(message);
      setWatch({ tree });
    }
    return client.stream("watchMessages", [filter], onChunk, ({ message }) => setWatch({ error: message }));
  }, [client, filter, connections]);

  return watch;
}
