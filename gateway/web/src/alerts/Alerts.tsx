import "./alerts.css";

import { useState } from "preact/hooks";

import { useCall, useHub, useLive } from "../api/hub";
import { formatCount, formatNumber } from "../format";
import { adjust, useRoute } from "../shell/route";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Icon } from "../ui/Icon";
import { PageHeader } from "../ui/PageHeader";
import { Segmented } from "../ui/Segmented";
import { Destinations } from "./Destinations";
import { Firing } from "./Firing";
import { History } from "./History";
import { RuleForm } from "./RuleForm";
import { RuleList } from "./RuleList";
import { POLL_MS } from "./rules";

const TABS = [
  ["now", "Now"],
  ["history", "History"],
  ["destinations", "Destinations"],
] as const;

export function Alerts() {
  const { isAdmin } = useHub();
  const firing = useLive((hub) => hub.alerts.length);
  const { data: rules, error, reload } = useCall("listAlertRules", [], POLL_MS);
  const [isAdding, setAdding] = useState(false);
  const asked = useRoute().get("tab");
  const tabs = TABS.filter(([id]) => isAdmin || id !== "destinations");
  const tab = tabs.find(([id]) => id === asked)?.[0] ?? "now";

  function onAdded() {
    reload();
    adjust({ tab: null });
  }

  return (
    <div class="stack">
      <PageHeader
        title="Alerts"
        summary={`${formatNumber(firing)} firing${rules ? ` · ${formatCount(rules.length, "rule")}` : ""}`}
      >
        <Segmented label="What to show" value={tab} options={tabs} onChange={(id) => adjust({ tab: id })} />
        {isAdmin && (
          <button class="primary" onClick={() => setAdding(true)}>
            <Icon name="plus" /> New rule
          </button>
        )}
      </PageHeader>
      <ErrorNotice error={error} />
      {tab === "now" && <Firing rules={rules ?? []} onChanged={reload} />}
      {tab === "now" && rules && <RuleList rules={rules} onChanged={reload} />}
      {tab === "history" && <History rules={rules ?? []} />}
      {tab === "destinations" && <Destinations />}
      {isAdding && <RuleForm onSaved={onAdded} onClose={() => setAdding(false)} />}
    </div>
  );
}
