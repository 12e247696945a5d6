import "./shell.css";

import { useSession } from "../api/useSession";
import { Banner } from "./Banner";
import { Dashboard } from "./Dashboard";
import { SignIn } from "./SignIn";

export function App() {
  const { access, recheck, signIn, signOut } = useSession();
  switch (access.kind) {
    case "checking":
      return null;
    case "unreachable":
      return <Banner title="Offline.">The gateway does not answer. Trying again…</Banner>;
    case "signedOut":
      return <SignIn expired={access.expired} onSignIn={signIn} />;
    case "signedIn":
      return <Dashboard session={access.session} onLost={recheck} onSignOut={signOut} />;
  }
}
