import type { Alert } from "../api/calls";
import { useLive } from "../api/hub";
import { formatCount } from "../format";
import { Icon } from "../ui/Icon";
import { Link } from "../ui/Link";
import { Age } from "../ui/Time";

const MOST_LISTED = 3;

export function FiringAlerts({ alerts }: { alerts: Alert[] }) {
  const sensors = useLive((hub) => hub.sensors);
  if (alerts.length === 0) return null;
  return (
    <ul class="firing-alerts" aria-label="Firing alerts">
      {alerts.slice(0, MOST_LISTED).map((alert) => (
        <li key={alert.id}>
          <Icon name="warning" />
          <p>
            <Link to={{ view: "alerts" }}>{alert.rule}</Link>{" "}
            {sensors.get(alert.sensorId)?.name ?? alert.sensorId}: {alert.message}
          </p>
          <Age ts={alert.firedAt} />
        </li>
      ))}
      {alerts.length > MOST_LISTED && (
        <li>
          <Link to={{ view: "alerts" }}>{formatCount(alerts.length - MOST_LISTED, "more alert")}</Link>
        </li>
      )}
    </ul>
  );
}
