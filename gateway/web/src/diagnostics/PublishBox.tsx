import { useLayoutEffect, useState } from "preact/hooks";

import { useHub } from "../api/hub";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Checkbox, TextField } from "../ui/Field";
import { Segmented } from "../ui/Segmented";
import { TextAreaField } from "../ui/TextAreaField";
import { useAction } from "../ui/useAction";

const LEVELS = ["0", "1", "2"].map((qos) => [qos, `QoS ${qos}`] as const);

/** Its topic follows the one that is selected in the tree. */
export function PublishBox({ selected }: { selected: string | null }) {
  const { client } = useHub();
  const { run, isBusy, error } = useAction();
  const [topic, setTopic] = useState("");
  const [payload, setPayload] = useState("");
  const [qos, setQos] = useState("1");
  const [retain, setRetain] = useState(false);
  const [publishedTo, setPublishedTo] = useState<string | null>(null);

  useLayoutEffect(() => {
    if (selected !== null) setTopic(selected);
  }, [selected]);

  function publish(event: Event) {
    event.preventDefault();
    setPublishedTo(null);
    run(async () => {
      await client.call("publishMessage", topic, payload, Number(qos) as 0 | 1 | 2, retain);
      setPublishedTo(topic);
    });
  }

  return (
    <form class="panel padded stack" aria-label="Publish" onSubmit={publish}>
      <h2>Publish</h2>
      <TextField label="Topic" required value={topic} onChange={setTopic} />
      <TextAreaField
        label="Payload"
        hint="It is treated like a device’s message, so it may be stored as a reading."
        value={payload}
        onChange={setPayload}
      />
      <div class="row publish-options">
        <Segmented label="Quality of service" value={qos} options={LEVELS} onChange={setQos} />
        <Checkbox label="Retain" value={retain} onChange={setRetain} />
      </div>
      <ErrorNotice error={error} />
      <div class="row">
        <button class="primary" aria-busy={isBusy}>
          Publish
        </button>
        <small class="muted clipped" role="status">
          {publishedTo !== null && `Published to ${publishedTo}`}
        </small>
      </div>
    </form>
  );
}
