"""How the overview fares with 2,000 sensors of 5 metrics, each reporting every 10 s."""

import asyncio
import itertools
import json
import random
import statistics
import time

from playwright.async_api import async_playwright

from gateway.testing import packets
from gateway.testing.clients import MqttClient
from tests.bench.report import Table
from tests.support.programs import require

SENSORS = 2000
METRICS = {"temperature": 21, "humidity": 50, "pressure": 1010, "co2": 600, "battery": 90}
PERIOD_SECONDS = 10
TICKS_PER_PERIOD = 100
SCROLL_SPEEDS = (1000, 4000)  # pixels a second: reading, and a hard flick

# Runs before the page's own script. A timer set in a frame's callback fires once that frame is painted.
NOTE_TIMES = """
    const painted = selector => new Promise(done => {
        const check = () => document.querySelector(selector)
            ? setTimeout(() => done(performance.now())) : requestAnimationFrame(check);
        requestAnimationFrame(check);
    });
    window.times = Promise.all([painted("article .reading"), painted("article polyline")]);
"""
SCROLL = """([seconds, speed]) => new Promise(done => {
    const [frames, from] = [[], scrollY];
    requestAnimationFrame(function step(now) {
        frames.push(now);
        scrollTo(0, from + (now - frames[0]) * speed / 1000);
        if (now - frames[0] < seconds * 1000) requestAnimationFrame(step); else done(frames);
    });
})"""


def sensor_id(number):
    return f"floor-{number // 100}/room-{number % 100}"


def measure():
    return {metric: round(random.gauss(usual, usual / 50), 1) for metric, usual in METRICS.items()}


def store_history(server, token, history_minutes):
    """A reading a minute, so that there are sparklines to draw."""
    now = int(time.time() * 1000)
    for minutes in range(history_minutes, -1, -1):
        readings = [
            {"sensorId": sensor_id(n), "metric": metric, "value": value, "ts": now - minutes * 60_000}
            for n in range(SENSORS)
            for metric, value in measure().items()
        ]
        server.call(token, "reportReadings", readings)


async def keep_reporting(server):
    """Spread evenly over the period, so that the state never rests."""
    device = await MqttClient.over_tcp(server.mqtt_port)
    await device.connect(password=server.token("device"))
    started = time.monotonic()
    try:
        for tick in itertools.count():
            due = range(tick % TICKS_PER_PERIOD, SENSORS, TICKS_PER_PERIOD)
            for number in due:
                await device.send_publish(sensor_id(number), json.dumps(measure()), qos=1)
            for _ in due:
                await device.expect(packets.PUBACK)
            await asyncio.sleep(started + (tick + 1) * PERIOD_SECONDS / TICKS_PER_PERIOD - time.monotonic())
    finally:
        await device.close()


async def watch(bench, browser, url):
    loads, count, seconds = [], bench.size(5, quick=1), bench.size(5, quick=1)
    for load in range(count):
        page = await browser.new_page(viewport={"width": 1920, "height": 1080})  # with an empty cache
        await page.add_init_script(NOTE_TIMES)
        await page.goto(url)
        loads.append(await page.evaluate("times"))
        if load < count - 1:
            await page.close()
    table = Table(f"{SENSORS:,} sensors of {len(METRICS)} metrics", "Median", "Worst")
    for label, times in zip(["Values shown", "Sparklines shown"], zip(*loads, strict=True), strict=True):
        table.add(label, f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms")

    for speed in SCROLL_SPEEDS:
        stamps = await page.evaluate(SCROLL, [seconds, speed])
        frames = sorted(later - earlier for earlier, later in itertools.pairwise(stamps))
        table.add(
            f"A frame, scrolling {speed:,} px/s ({len(frames) / seconds:.0f} frames a second)",
            f"{statistics.median(frames):.1f} ms",
            f"{frames[-1]:.1f} ms; 95% within {frames[len(frames) * 95 // 100]:.1f} ms",
        )
    return table


async def browse(bench, server):
    chromium = require("chromium", "chromium-browser", "google-chrome")
    store_history(server, server.token(), bench.size(30, quick=4))
    async with asyncio.timeout(120), async_playwright() as playwright, asyncio.TaskGroup() as tasks:
        fleet = tasks.create_task(keep_reporting(server))
        browser = await playwright.chromium.launch(executable_path=chromium)
        table = await watch(bench, browser, f"{server.url}/?token={server.token('viewer')}")
        await browser.close()
        fleet.cancel()
    return table


def run(bench):
    with bench.gateway() as server:
        yield asyncio.run(browse(bench, server))
