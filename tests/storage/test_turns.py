"""Who gets a thread next."""

import asyncio
from pathlib import Path

from gateway.storage.turns import Requester, Shares, Turns


async def served(requests, *, in_order=True, cancelled=()):
    """Each request is a hub's letter, a token's letter and a number. All wait before any is served."""
    turns, order = Turns(Shares(1, 1, 1), in_order=in_order), []

    async def ask(request):
        async with turns.turn(Requester(Path(request[0]), request[1])):
            order.append(request)

    async with turns.turn(first := Requester(Path("first"), None)):
        tasks = {request: asyncio.create_task(ask(request)) for request in requests.split()}
        await asyncio.sleep(0)
    for request in cancelled:
        tasks[request].cancel()
    await asyncio.wait(tasks.values())
    assert turns.has_room_for(first)
    return " ".join(order)


async def test_hubs_take_turns_and_so_do_the_tokens_of_a_hub():
    assert await served("Ax1 Ax2 Ax3 Ay1 Bz1 Bz2") == "Ax1 Bz1 Ay1 Bz2 Ax2 Ax3"


async def test_a_tokens_newest_need_not_wait_for_its_burst():
    assert await served("Ax1 Ax2 Ax3 Ax4 Ax5", in_order=False) == "Ax1 Ax5 Ax2 Ax4 Ax3"


async def test_cancelling_loses_no_turn_whether_or_not_it_has_come():
    assert await served("Ax1 Ax2 By1 Cz1", cancelled=["Ax1", "By1"]) == "Cz1 Ax2"
