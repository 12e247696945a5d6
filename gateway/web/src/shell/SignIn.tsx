import { useEffect, useRef, useState } from "preact/hooks";

import { Refused } from "../api/session";
import { takeParameter } from "./route";
import { Brand } from "./Brand";

interface Props {
  expired: boolean;
  onSignIn: (token: string) => Promise<void>;
}

export function SignIn({ expired, onSignIn }: Props) {
  const [problem, setProblem] = useState(() => firstProblem(expired));
  const [isBusy, setBusy] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);

  async function submit(event: Event) {
    event.preventDefault();
    setBusy(true);
    try {
      await onSignIn(field.current?.value ?? "");
    } catch (error) {
      setProblem(error instanceof Refused ? error.message : "The gateway does not answer. Is it running?");
      setBusy(false);
      field.current?.select();
    }
  }

  return (
    <main class="sign-in">
      <Brand />
      <form class="panel" onSubmit={(event) => void submit(event)}>
        <h1>Sign in</h1>
        <label>
          Token
          <input ref={field} name="token" type="password" autocomplete="current-password" required />
        </label>
        {problem && (
          <p class="error" role="alert">
            {problem}
          </p>
        )}
        <button class="primary" disabled={isBusy}>
          Sign in
        </button>
      </form>
      <section class="muted">
        <p>No token? For a new sign-in link, run this on the gateway’s machine:</p>
        <pre>gateway token link --url {location.origin}</pre>
        <p>Or make a token that you can keep:</p>
        <pre>gateway token create me --role admin</pre>
        <p>
          If the gateway runs with <code>--data</code> or <code>--config</code>, add the same here.
        </p>
      </section>
    </main>
  );
}

function firstProblem(expired: boolean): string | null {
  const linkFailed = takeParameter("signin") === "failed";
  if (expired) return "You have been signed out.";
  return linkFailed ? "That link has been used, has expired or is not valid. Sign in with a token." : null;
}
