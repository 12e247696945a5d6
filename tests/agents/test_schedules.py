import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

from gateway.access import Address
from gateway.agents.tasks import Retry
from gateway.errors import BadRequest, OverLimit
from gateway.server import open_gateway
from gateway.settings import Settings
from gateway.testing.waiting import eventually, wait_until
from tests.agents import planner as planner_module
from tests.agents.planner import Order, Planner
from tests.support.disk import stalled_disk
from tests.support.tasks import pass_time

BERLIN = ZoneInfo("Europe/Berlin")
PLANNER = "/agents/planner/default"


@pytest.fixture
def start(start_gateway, clock):
    async def start(**limits):
        return await (await start_gateway(Planner, limits=limits)).agent("planner")

    return start


@pytest.fixture
async def planner(start):
    return await start()


async def run_until_gate(planner, clock, seconds, expected):
    clock.advance(seconds)
    await eventually(lambda: clock.advance(0) or planner.ran == expected)


# Schedules


async def test_a_delay_runs_once_when_it_is_due(planner, clock):
    schedule = planner.schedule(90, "note", {"a": 1})
    assert msgspec.to_builtins(schedule) == {
        "id": schedule.id,
        "callback": "note",
        "payload": {"a": 1},
        "type": "delayed",
        "time": int(clock.now + 90),
        "delayInSeconds": 90,
    }
    await pass_time(planner, 89)
    assert planner.ran == [] and planner.get_schedule_by_id(schedule.id) == schedule
    await pass_time(planner, 2)
    assert planner.ran == [{"a": 1}] and planner.get_schedule_by_id(schedule.id) is None


async def test_dates_are_listed_and_run_soonest_first_and_a_past_one_at_once(planner, clock):
    now = datetime.fromtimestamp(clock.now, BERLIN)
    for minutes in (2, -5, 1):
        assert planner.schedule(now + timedelta(minutes=minutes), planner.note, minutes).type == "scheduled"
    assert [schedule.payload for schedule in planner.list_schedules()] == [-5, 1, 2]
    await pass_time(planner)
    assert planner.ran == [-5]
    await pass_time(planner, 121)
    assert planner.ran == [-5, 1, 2]


async def test_cron_keeps_to_the_wall_clock_of_its_zone_across_a_clock_change(planner, clock):
    clock.now = datetime(2100, 3, 26, 12, tzinfo=UTC).timestamp()
    schedule = planner.schedule("0 7 * * *", "note", "morning", timezone="Europe/Berlin")
    assert datetime.fromtimestamp(schedule.time, UTC) == datetime(2100, 3, 27, 6, tzinfo=UTC)
    await pass_time(planner, schedule.time - clock.now)
    assert planner.ran == ["morning"]
    assert planner.list_schedules()[0].time == datetime(2100, 3, 28, 5, tzinfo=UTC).timestamp()


async def test_cron_does_not_run_again_in_the_hour_that_autumn_repeats(planner, clock):
    clock.now = datetime(2100, 10, 31, 2, 10, tzinfo=BERLIN, fold=1).timestamp()
    schedule = planner.schedule("30 2 * * *", "note", timezone="Europe/Berlin")
    assert schedule.time == datetime(2100, 11, 1, 2, 30, tzinfo=BERLIN).timestamp()


async def test_an_interval_counts_from_the_end_of_each_run(planner, clock):
    planner.schedule_every(10, "wait_at_gate", "tick")
    await run_until_gate(planner, clock, 10, ["tick"])
    clock.advance(35)
    planner.gate.set()
    await pass_time(planner)
    await pass_time(planner, 9)
    assert planner.ran == ["tick"]
    await pass_time(planner, 2)
    assert planner.ran == ["tick", "tick"]


async def test_asking_again_gives_the_same_repeating_schedule_also_after_a_restart(start):
    def ask(planner):
        return planner.schedule_every(5, "note", {"a": 1, "b": 2}), planner.schedule("0 * * * *", "note")

    first = ask(await start())
    planner = await start()
    assert ask(planner) == first
    assert planner.schedule_every(5, "note", {"b": 2, "a": 1}) == first[0]
    planner.schedule_every(6, "note", {"a": 1, "b": 2})
    planner.schedule("0 * * * *", "note", timezone="Asia/Tokyo")
    assert len(planner.list_schedules()) == 4


async def test_a_single_run_is_shared_only_on_request(planner):
    first = planner.schedule(5, "note")
    assert planner.schedule(9, "note", idempotent=True) == first
    assert planner.schedule(5, "note").id != first.id


async def test_a_task_can_idempotently_schedule_its_own_next_run(planner):
    planner.schedule(0, planner.again)
    await pass_time(planner)
    await pass_time(planner, 11)
    assert planner.ran == ["again", "again"]


async def test_a_cancelled_schedule_stays_cancelled_even_if_it_was_running(start, clock):
    planner = await start()
    waiting, running = planner.schedule(50, "note"), planner.schedule_every(1, "wait_at_gate", "tick")
    await run_until_gate(planner, clock, 1, ["tick"])
    assert [planner.cancel_schedule(s.id) for s in (waiting, running, running)] == [True, True, False]
    planner.gate.set()
    await pass_time(planner, 100)
    assert planner.ran == ["tick"]
    assert (await start()).list_schedules() == []


async def test_what_was_missed_while_stopped_runs_once(start, clock):
    planner = await start()
    planner.schedule_every(10, "note", "interval")
    planner.schedule(15, "note", "delay")
    planner = await start()
    clock.now += 1_000
    clock.advance(0)
    await pass_time(planner)
    assert planner.ran == ["interval", "delay"]


async def test_waiting_writes_nothing(planner, clock):
    schedule = planner.schedule(3_600, "note")
    revision = planner.database.revision
    await pass_time(planner, 3_000)
    assert planner.database.revision == revision
    assert int(planner._instance.tasks.next_due) == schedule.time


# Queues


async def test_a_queue_runs_one_at_a_time_in_order_and_holds_up_no_other(planner, clock):
    planner.queue("wait_at_gate", 1)
    ids = [planner.queue("note", n) for n in (2, 3, 4)]
    await run_until_gate(planner, clock, 0, [1])
    planner.queue("note", "other", name="other")
    await run_until_gate(planner, clock, 0, [1, "other"])
    assert [planner.dequeue(ids[1]), planner.dequeue(ids[1])] == [True, False]
    planner.gate.set()
    await pass_time(planner)
    assert planner.ran == [1, "other", 2, 4]


async def test_emptying_a_queue_lets_the_running_task_finish_before_the_next(planner, clock):
    planner.queue("wait_at_gate", 1)
    planner.queue("note", 2)
    await run_until_gate(planner, clock, 0, [1])
    planner.dequeue_all()
    planner.queue("note", 3)
    planner.schedule(0, "note", "meanwhile")
    await run_until_gate(planner, clock, 0, [1, "meanwhile"])
    planner.gate.set()
    await pass_time(planner)
    assert planner.ran == [1, "meanwhile", 3]


async def test_a_task_that_a_stop_interrupts_runs_again(start, clock):
    planner = await start()
    planner.queue("wait_at_gate", 1)
    planner.queue("note", 2)
    await run_until_gate(planner, clock, 0, [1])
    planner = await start()
    planner.gate.set()
    await pass_time(planner)
    assert planner.ran == [1, 2]


# Both


async def test_a_task_waits_for_the_commit_that_stores_it(planner, clock):
    with stalled_disk(planner.database):
        planner.queue(planner.note_caller)
        planner.schedule(0, planner.note_caller)
        for _ in range(20):
            clock.advance(0)
            await asyncio.sleep(0)
        assert planner.ran == []
    await pass_time(planner)
    assert len(planner.ran) == 2


async def test_a_task_has_no_connection_or_token(start_gateway, clock):
    gateway = await start_gateway(Planner)
    await (await gateway.web(PLANNER)).result("planCaller")
    planner = await gateway.agent("planner")
    await pass_time(planner)
    assert planner.ran == [(planner, None, None, None)]


async def test_a_payload_arrives_as_its_type_hint_says(planner):
    planner.queue(planner.water, {"litres": 2})
    await pass_time(planner)
    assert planner.ran == [Order(2)]


async def test_three_attempts_then_on_error_and_the_queue_goes_on(planner):
    planner.queue("fail", "bad")
    planner.queue("note", "good")
    for seconds, expected in ((0, 1), (0.09, 1), (0.02, 2), (0.19, 2)):
        await pass_time(planner, seconds)
        assert planner.ran == ["bad"] * expected and planner.errors == []
    await pass_time(planner, 0.02)
    assert planner.ran == ["bad", "bad", "bad", "good"]
    assert planner.errors == [("no luck", None)]


async def test_after_failing_a_repeating_schedule_goes_on_and_a_single_one_is_dropped(planner):
    planner.schedule(10, "await_cancelled", retry=Retry(attempts=1))
    repeating = planner.schedule_every(10, "fail", retry=Retry(attempts=1))
    await pass_time(planner, 11)
    await pass_time(planner, 11)
    assert len(planner.errors) == 3
    assert [schedule.id for schedule in planner.list_schedules()] == [repeating.id]


async def test_a_longer_retry_keeps_its_count_across_restarts(start):
    planner = await start()
    planner.queue("fail", retry=Retry(attempts=4, first_seconds=60, longest_seconds=100))
    await pass_time(planner)
    for pause in (60, 100, 100):
        assert planner.errors == []
        planner = await start()
        await pass_time(planner, pause - 1)
        assert planner.ran == []
        await pass_time(planner, 2)
        assert planner.ran == [None]
    assert planner.errors == [("no luck", None)]


@pytest.mark.parametrize(
    ("ask", "problem"),
    [
        (lambda p: p.schedule(-1, "note"), "Cannot schedule for -1"),
        (lambda p: p.schedule(float("nan"), "note"), "Cannot schedule for nan"),
        (lambda p: p.schedule(datetime(2100, 1, 1), "note"), "no time zone"),
        (lambda p: p.schedule("tomorrow", "note"), "not a cron expression"),
        (lambda p: p.schedule("0 0 31 2 *", "note"), "not a cron expression"),
        (lambda p: p.schedule("0 0 * * *", "note", timezone="Mars/Base"), "not a time zone"),
        (lambda p: p.schedule(1, "note", timezone="UTC"), "only with a cron"),
        (lambda p: p.schedule_every(0, "note"), "An interval is from"),
        (lambda p: p.schedule_every(31 * 86_400, "note"), "30 days"),
        (lambda p: p.queue("missing"), "Planner has no method 'missing'"),
        (lambda p: p.queue(lambda: None), "a method of its own agent"),
        (lambda p: p.queue("note", object()), "cannot be stored as JSON"),
        (lambda p: p.queue("again", 1), "takes no payload"),
        (lambda p: p.queue("water", {"litres": "many"}), "Invalid payload for water"),
        (lambda p: p.queue("note", retry=Retry(attempts=0)), "at least 1"),
    ],
)
async def test_a_mistake_is_named_when_it_is_made(planner, ask, problem):
    with pytest.raises(BadRequest, match=problem):
        ask(planner)
    assert planner._instance.tasks.next_due is None


async def test_limits_refuse_new_tasks_until_there_is_room(start):
    planner = await start(schedules=1, queued_tasks=1, task_bytes=100)
    with pytest.raises(OverLimit, match="100 bytes"):
        planner.queue("note", "x" * 100)
    for _ in range(2):
        planner.schedule(1, "note", "x" * 40)
        planner.queue("note", "x" * 40)
        with pytest.raises(OverLimit, match="1 schedules"):
            planner.schedule(1, "note")
        with pytest.raises(OverLimit, match="1 queued tasks"):
            planner.queue("note")
        await pass_time(planner, 2)


async def test_a_dormant_instance_stores_tasks_and_runs_none(start, clock, tmp_path):
    async with open_gateway(Settings(data=tmp_path / "data"), [Planner], dormant=True) as dormant:
        planner = (await dormant.registry.get(Address("planner", "default"))).agent
        planner.queue("note", "queued")
        planner.schedule(0, "note", "scheduled")
        await planner.database.flush()
        clock.advance(100)
    assert planner.ran == []
    planner = await start()
    await pass_time(planner)
    assert planner.ran == ["queued", "scheduled"]


def test_tasks_survive_kill_9_and_run_once(serve):
    server = serve("--agents", planner_module.__file__)
    token = server.token()
    assert server.http(f"{PLANNER}/rpc/planBlocked", token, [])[0] == 200
    server.kill()
    server.start()
    assert server.http(f"{PLANNER}/rpc/allow", token, [])[0] == 200

    def notes():
        return [note for (note,) in server.rows("SELECT note FROM notes", agent="planner")]

    wait_until(lambda: len(notes()) == 4)
    server.kill()
    server.start()
    (left,) = server.http(f"{PLANNER}/rpc/schedules", token, [])[1]["result"]
    assert (left["payload"], left["cron"], left["timezone"]) == ("new year", "0 0 1 1 *", "UTC")
    assert sorted(notes()) == ["allowed", "delayed", "first", "second"]
    assert notes().index("first") < notes().index("second")
