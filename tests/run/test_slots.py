import asyncio

from evaluator.run.semaphore import PrioritySemaphore


def test_lower_ranks_go_first_and_no_more_than_fit():
    order, running = [], []

    async def work(slots, rank):
        async with slots.take(rank):
            order.append(rank)
            running.append(rank)
            assert len(running) <= 2
            await asyncio.sleep(0)
            running.remove(rank)

    async def all_of_it():
        slots = PrioritySemaphore(2)
        tasks = [asyncio.create_task(work(slots, rank)) for rank in (1, 2, 3, 1, 2, 3, 1, 9)]
        await asyncio.sleep(0)
        tasks.pop(1).cancel()
        await asyncio.gather(*tasks)

    asyncio.run(all_of_it())
    assert order == [1, 1, 1, 2, 3, 3, 9]
