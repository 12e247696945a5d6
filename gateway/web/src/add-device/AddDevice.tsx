import { PageHeader } from "../ui/PageHeader";

export function AddDevice() {
  return <PageHeader title="Add a device" />;
}
