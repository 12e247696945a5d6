"""The calls for rules and alerts, and the hooks that feed them."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from gateway.agents import get_current_agent, rpc
from gateway.errors import BadRequest
from gateway.hub.alerts import alerts, history, mutes, rulebook, watches
from gateway.hub.alerts.actions import Action
from gateway.hub.alerts.alerts import Alert, Alerts
from gateway.hub.alerts.destinations import DestinationMethods
from gateway.hub.alerts.history import Event, EventId, PageSize, read_events
from gateway.hub.alerts.mutes import Mute
from gateway.hub.alerts.publisher import Outgoing, Publisher
from gateway.hub.alerts.rulebook import Rulebook
from gateway.hub.alerts.rules import (
    Condition,
    DestinationName,
    Rule,
    RuleName,
    Seconds,
    Threshold,
    is_filter,
)
from gateway.hub.decoders import is_secret
from gateway.hub.reports import Name
from gateway.limits import DAY
from gateway.storage import Schema


class AlertMethods(DestinationMethods):
    schema: ClassVar[Schema] = "; ".join(part.SCHEMA for part in (alerts, history, mutes, rulebook, watches))

    def on_start(self) -> None:
        super().on_start()
        publisher = Publisher(self, self._deliveries, self._publish_for_alert)
        self._alerts = Alerts(self, self._sensors, publisher, self._deliveries)
        self._rulebook = Rulebook(self, self._sensors, self._alerts, self._observers)

    def wake_after(self) -> float:
        deadlines = self._rulebook.seconds_to_deadline, self._alerts.mutes.seconds_to_next_end
        return min(super().wake_after(), *deadlines)

    def live_state(self) -> dict[str, Any]:
        return super().live_state() | {"alerts": self._alerts.by_id}

    def on_sensor_deleted(self, sensor_id: str) -> None:
        super().on_sensor_deleted(sensor_id)
        self._rulebook.forget_sensor(sensor_id)

    def _delete_series(self, sensor_id: str, metrics: Collection[str]) -> None:
        super()._delete_series(sensor_id, metrics)
        self._rulebook.forget_metrics(sensor_id, metrics)

    async def _mask_secrets(self) -> None:
        await super()._mask_secrets()
        rules = self._rulebook.rules
        await self._alerts.mask_secrets({r.name for r in rules if r.metric and is_secret(r.sensor, r.metric)})

    @rpc(tool=True)
    def set_alert_rule(
        self,
        name: RuleName,
        sensor: Name,
        condition: Condition,
        threshold: Threshold | None = None,
        metric: Name | None = None,
        hold_seconds: Seconds = 0,
        hysteresis: Annotated[float, Meta(ge=0)] = 0,
        notify: Annotated[tuple[DestinationName, ...], Meta(max_length=100)] = (),
        on_fire: Action | None = None,
        on_resolve: Action | None = None,
    ) -> dict[str, Any]:
        """Add a rule, or replace the one of this name, and judge the current values by it.

        `sensor` is an id, or a pattern with MQTT's + and #. `metric` defaults to "value", and for "silent"
        to any. An alert fires once the condition has held for `holdSeconds`, and resolves once the value
        is back by `hysteresis`. `notify` names destinations; `onFire` and `onResolve` each either
        publish an MQTT message, {topic, payload, retain}, or call a tool of one of the hub's MCP servers,
        {server, tool, arguments}.
        """
        metric = metric or (None if condition == "silent" else "value")
        notify = tuple(dict.fromkeys(notify))
        rule = Rule(
            name, sensor, condition, threshold, metric, hold_seconds, hysteresis, notify, on_fire, on_resolve
        )
        rule.check()
        if not is_filter(sensor) and sensor not in self._sensors.by_id:
            raise BadRequest(
                f"There is no sensor {sensor!r}. In a pattern, + and # each fill a level, and # comes last"
            )
        for destination in notify:
            self._url_of(destination)
        for action in rule.actions:
            if action.server:
                action.check_offered(self.get_mcp_servers())
        self._rulebook.set(rule)
        return self._describe_rule(rule)

    @rpc(tool=True)
    def delete_alert_rule(self, name: RuleName) -> bool:
        """Delete a rule, which resolves its alerts. Says whether it existed."""
        return self._rulebook.delete(name)

    @rpc(access="read", tool=True)
    def list_alert_rules(self) -> list[dict[str, Any]]:
        """Every rule, with how many of its alerts are firing, and its mutes. Only admins get its actions.

        A mute's `until` is in Unix milliseconds.
        """
        return [self._describe_rule(rule) for rule in self._rulebook.rules]

    @rpc(access="read", tool=True)
    def list_alerts(
        self,
        rule: RuleName | None = None,
        sensor_id: Name | None = None,
        limit: Annotated[int, Meta(ge=1)] | None = None,
        offset: Annotated[int, Meta(ge=0)] = 0,
    ) -> list[Alert]:
        """The alerts that are firing now, newest first. Times are Unix milliseconds.

        Gives all of them, unless narrowed to one `rule` or `sensorId`. `limit` and `offset` give one page.
        """
        if rule is not None:
            self._rulebook.get(rule)  # a misspelt name must not look like all is well
        if sensor_id is not None:
            self._sensors.get(sensor_id)
        found = [
            alert
            for alert in reversed(self._alerts.by_id.values())
            if rule in (None, alert["rule"]) and sensor_id in (None, alert["sensorId"])
        ]
        return found[offset:][:limit]

    @rpc(access="read", tool=True)
    async def get_alert_history(
        self,
        rule: RuleName | None = None,
        sensor_id: Name | None = None,
        before: EventId | None = None,
        limit: PageSize = 100,
    ) -> list[Event]:
        """What fired, resolved, or was acknowledged or muted, newest first. Times are Unix milliseconds.

        For the next page, give the last event's id as `before`.
        """
        await self._catch_up()
        return await self.database.read(lambda file: read_events(file, rule, sensor_id, before, limit))

    @rpc(tool=True)
    def acknowledge_alert(self, rule: RuleName, sensor_id: Name | None = None) -> dict[str, int]:
        """Mark a rule's alert for one sensor, or all its alerts, as seen. They go on firing."""
        self._rulebook.get(rule)
        return {"acknowledged": self._alerts.acknowledge(rule, sensor_id, _token_name())}

    @rpc(tool=True)
    def mute_alert(
        self,
        rule: RuleName,
        sensor_id: Name | None = None,
        seconds: Annotated[float, Meta(gt=0, le=365 * DAY)] | None = None,
    ) -> Mute:
        """Stop a rule's notifications, for one sensor or all, for some seconds or until it is unmuted.

        Its alerts still fire, and still run their actions. The result's `until` is in Unix milliseconds.
        """
        muted = self._rulebook.get(rule)
        if sensor_id is not None:
            self._sensors.get(sensor_id)
            if not muted.covers(sensor_id):
                raise BadRequest(f"The rule {rule!r} does not cover the sensor {sensor_id!r}")
        until = None if seconds is None else int((self._instance.date.time() + seconds) * 1000)
        mute = Mute(rule, sensor_id, until)
        self._alerts.mute(mute, _token_name())
        return mute

    @rpc(tool=True)
    def unmute_alert(self, rule: RuleName, sensor_id: Name | None = None) -> dict[str, int]:
        """End a rule's mute for one sensor, or all its mutes. What fired meanwhile and still does is sent."""
        self._rulebook.get(rule)
        ended = self._alerts.mutes.matching(rule, sensor_id)
        for mute in ended:
            self._alerts.unmute(mute, _token_name())
        return {"unmuted": len(ended)}

    def _describe_rule(self, rule: Rule) -> dict[str, Any]:
        described: dict[str, Any] = msgspec.to_builtins(rule)
        grant = get_current_agent().grant
        if grant and not grant.may_call("admin"):
            del described["notify"], described["onFire"], described["onResolve"]
        firing, its_mutes = self._alerts.by_rule[rule.name], self._alerts.mutes.matching(rule.name)
        return described | {"firing": len(firing), "mutes": its_mutes}

    def _rules_notifying(self, name: str) -> list[str]:
        return [rule.name for rule in self._rulebook.rules if name in rule.notify]

    def _rules_calling(self, server: str) -> list[str]:
        return [rule.name for rule in self._rulebook.rules if any(x.server == server for x in rule.actions)]

    def _publish_for_alert(self, message: Outgoing) -> None:
        self._alerts.publisher.send(message)


def _token_name() -> str | None:
    grant = get_current_agent().grant
    return grant.name if grant else None
