import { PageHeader } from "../ui/PageHeader";

export function Diagnostics() {
  return <PageHeader title="Why is my sensor missing?" />;
}
