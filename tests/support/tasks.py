"""Running one agent's tasks on fake time."""

import asyncio

from gateway.testing.waiting import PATIENCE


async def pass_time(agent, seconds=0):
    """Jump ahead, and wait until every task of this agent that is then due has run and is on disk."""
    fake_time, tasks = agent.clock.fake_time, agent._instance.tasks
    fake_time.advance(seconds)
    async with asyncio.timeout(PATIENCE):
        while tasks.is_running or (tasks.next_due is not None and tasks.next_due <= fake_time.now):
            await asyncio.sleep(0.001)
            fake_time.advance(0)
    await agent.database.flush()
