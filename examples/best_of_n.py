"""Best of n: set up once, try a candidate in each of n forks, and go on in the one that won."""

import asyncio

from unclone import AsyncSandbox, AsyncUnclone

# A model would propose these.
CANDIDATES = ["sort -u", "sort -n -u", "sort -n"]
SCORE = "paste answer wanted | awk '$1 == $2 { right++ } END { print right + 0 }'"


async def attempt(child: AsyncSandbox, candidate: str) -> int:
    await child.exec(f"{candidate} <numbers >answer", timeout_seconds=60)
    return int((await child.exec(SCORE, check=True)).stdout)


async def main() -> None:
    async with AsyncUnclone() as client, await client.sandboxes.create(ttl_seconds=600) as parent:
        await parent.filesystem.write("numbers", "10\n9\n2\n9\n1\n")
        await parent.filesystem.write("wanted", "1\n2\n9\n10\n")
        children = await parent.fork(len(CANDIDATES))
        try:
            scores = await asyncio.gather(*map(attempt, children, CANDIDATES))
            best = scores.index(max(scores))
            answer = await children[best].filesystem.read_text("answer")
            print(f"scores: {scores}\nbest: {CANDIDATES[best]}, with {answer.split()}")
        finally:
            await asyncio.gather(*(child.remove() for child in children))


asyncio.run(main())
