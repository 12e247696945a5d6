/** The view lives in the address, so that it can be bookmarked and the Back button works. */

import { useEffect, useState } from "preact/hooks";

export function useParameter(name: string): [string | null, (value: string) => void] {
  const [value, setValue] = useState(() => read(name));
  useEffect(() => {
    const follow = () => setValue(read(name));
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, [name]);

  function navigate(next: string) {
    const url = new URL(location.href);
    url.searchParams.set(name, next);
    history.pushState(null, "", url);
    setValue(next);
  }
  return [value, navigate];
}

/** Reads a parameter and removes it, for a message that a reload should not repeat. */
export function takeParameter(name: string): string | null {
  const value = read(name);
  const url = new URL(location.href);
  url.searchParams.delete(name);
  history.replaceState(null, "", url);
  return value;
}

function read(name: string): string | null {
  return new URLSearchParams(location.search).get(name);
}
