"""Says what is lost where a subfolder's handlers are loaded without its toolcar.toml."""

from collections.abc import Iterator, Sequence

from toolcar.core import log
from toolcar.core.settings import ToolSettings
from toolcar.folder.config import Config
from toolcar.folder.declarations import Declaration
from toolcar.folder.files import CONFIG


def lost_settings(
    nested: Config, top: Config, declarations: Sequence[Declaration]
) -> Iterator[str]:
    """A setting for a tool that is served is a mistake, unless it holds or is overridden."""
    served = {each.settings.name: each for each in declarations}
    served |= {each.table: each for each in declarations if each.table}
    if nested.upstreams.keys() - top.upstreams.keys() or nested.tools.keys() - served.keys():
        log.warning("a subfolder's settings are not read", file=nested.file)
    for name, table in nested.tools.items():
        if name not in served:
            continue
        top_name = served[name].table or name
        held = served[name].settings
        asked = nested.convert({"name": name, **table}, ToolSettings, "tools", name)
        changed = [key for key in table if getattr(asked, key) != getattr(held, key)]
        if lost := [key for key in changed if key not in top.tools.get(top_name, ())]:
            yield (
                f"{nested.place('tools', name, lost[0])}: only the {CONFIG} at the top is read, so"
                f" `{name}` would be served without its `{'`, `'.join(lost)}`. Copy that to"
                f" [tools.{top_name}] there, or serve {nested.file.rpartition('/')[0]} by itself."
            )
