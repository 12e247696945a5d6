import { useState } from "preact/hooks";

import type { TokenInfo } from "../api/calls";
import { useHub } from "../api/hub";
import { FormDialog } from "../ui/Dialog";
import { Field, SelectField } from "../ui/Field";
import { Time } from "../ui/Time";

const CHOICES = [
  ["never", "Never"],
  ["1h", "In an hour"],
  ["1d", "In a day"],
  ["7d", "In 7 days"],
  ["30d", "In 30 days"],
  ["1y", "In a year"],
  ["date", "On a date…"],
] as const;

export function Expiry({ token: { expired, expiresAt } }: { token: TokenInfo }) {
  if (expired) return <span class="tag bad">Expired</span>;
  return expiresAt === null ? <>Never</> : <Time ts={expiresAt} />;
}

/** The fields, and their value as the hub takes it. */
export function useExpiryFields(initial: "never" | "30d") {
  const [choice, setChoice] = useState<(typeof CHOICES)[number][0]>(initial);
  const [date, setDate] = useState("");
  const fields = (
    <>
      <SelectField label="Expires" options={CHOICES} value={choice} onChange={setChoice} />
      {choice === "date" && (
        <Field label="Day" hint="It ends when this day begins.">
          {(control) => (
            <input
              {...control}
              type="date"
              required
              max="2999-12-30"
              value={date}
              onInput={(event) => setDate(event.currentTarget.value)}
            />
          )}
        </Field>
      )}
    </>
  );
  // Midnight here, which need not be midnight at the gateway.
  return { fields, read: () => (choice === "date" ? new Date(`${date}T00:00`).toISOString() : choice) };
}

interface Props {
  name: string;
  onChanged: () => void;
  onClose: () => void;
}

export function ExpiryForm({ name, onChanged, onClose }: Props) {
  const { client, session } = useHub();
  const expiry = useExpiryFields("30d");
  return (
    <FormDialog
      title={`When does “${name}” expire?`}
      action="Save"
      onSubmit={() => client.call("setTokenExpiry", name, expiry.read()).then(onChanged)}
      onClose={onClose}
    >
      {expiry.fields}
      <p>
        {name === session.name
          ? "This is the token that you are signed in with. You are signed out when it expires."
          : "Whatever uses it is disconnected then. A token that has expired works again."}
      </p>
    </FormDialog>
  );
}
