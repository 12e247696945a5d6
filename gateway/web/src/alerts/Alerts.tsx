import { PageHeader } from "../ui/PageHeader";

export function Alerts() {
  return <PageHeader title="Alerts" />;
}
