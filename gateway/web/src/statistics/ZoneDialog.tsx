import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import { FormDialog } from "../ui/Dialog";
import { TextField } from "../ui/Field";

export function ZoneDialog({ zone, onClose }: { zone: string; onClose: () => void }) {
  const { client } = useHub();
  const [name, setName] = useState(zone);
  const [own] = useState(() => new Intl.DateTimeFormat().resolvedOptions().timeZone);
  async function save() {
    await client.call("setTimezone", name.trim() || null);
    client.invalidate();
  }
  return (
    <FormDialog title="The hub’s time zone" action="Save" onSubmit={save} onClose={onClose}>
      <TextField
        label="Time zone"
        hint="Days, months and tariffs follow it, for everyone and for all history. If empty, it is that of the gateway’s machine."
        maxLength={64}
        suggestions={Intl.supportedValuesOf("timeZone")}
        value={name}
        onChange={setName}
      />
      {name !== own && (
        <div>
          <button type="button" class="small" onClick={() => setName(own)}>
            Use this browser’s: {own}
          </button>
        </div>
      )}
    </FormDialog>
  );
}
