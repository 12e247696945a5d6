import { PageHeader } from "../ui/PageHeader";

export function Tokens() {
  return <PageHeader title="Tokens" />;
}
