import asyncio
import contextlib
from types import SimpleNamespace

from toolcar.app.reloading import reload_on_demand


def test_a_folder_that_cannot_be_watched_is_logged_and_still_reloaded(tmp_path, caplog):
    async def main():
        changed, reloaded = asyncio.Event(), asyncio.Event()

        async def reload():
            reloaded.set()

        sidecar = SimpleNamespace(
            may_have_changed=changed, request_reload=changed.set, reload=reload
        )
        serving = asyncio.create_task(reload_on_demand(sidecar, tmp_path / "gone", reload))
        async with asyncio.timeout(20):
            while "--reload cannot watch the folder" not in caplog.messages:
                await asyncio.sleep(0.01)
            changed.set()
            await reloaded.wait()
        serving.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await serving

    asyncio.run(main())
