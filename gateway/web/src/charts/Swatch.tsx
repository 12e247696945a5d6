import { colorVariable } from "./look";

export function Swatch({ color }: { color: number }) {
  return <span class="swatch" style={{ background: `var(${colorVariable(color)})` }} />;
}
