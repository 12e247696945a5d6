import { useEffect, useState } from "preact/hooks";

import { Banner } from "./Banner";

const EVERY_MS = 3000;
const TIMEOUT_MS = 10_000;

/** Asks over HTTP, because a hub that is in trouble may have no socket to tell it by. */
export function HealthBanner() {
  const [problems, setProblems] = useState("");

  useEffect(() => {
    let timer: number | undefined;
    let isShown = true;
    async function check() {
      if (!document.hidden) setProblems(await fetchProblems());
      if (isShown) timer = setTimeout(() => void check(), EVERY_MS);
    }
    void check();
    return () => {
      isShown = false;
      clearTimeout(timer);
    };
  }, []);

  if (!problems) return null;
  return (
    <Banner title="Readings may not be stored." isGrave>
      {problems}
    </Banner>
  );
}

/** As sentences. None if the gateway does not answer, which has a banner of its own. */
async function fetchProblems(): Promise<string> {
  try {
    const response = await fetch("/healthz", { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    const { problems = [] } = (await response.json()) as { problems?: string[] };
    return problems.map((problem) => `${problem.charAt(0).toUpperCase()}${problem.slice(1)}.`).join(" ");
  } catch {
    return "";
  }
}
