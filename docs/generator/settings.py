"""The manual's tables of settings, from their declarations. `make format` runs this."""

from collections.abc import Callable, Iterable
from pathlib import Path

from docs.generator.sections import DOCS, markdown_table, with_section
from lastbyte.experiments.definition.presets import LINKS
from lastbyte.schema.arm import Handshake
from lastbyte.schema.certificates import CERTIFICATES
from lastbyte.schema.conditions import BY_COLUMN, CONDITIONS
from lastbyte.schema.programs import Programs
from lastbyte.schema.sampling import SAMPLING
from lastbyte.schema.setting import Setting, settings_of


def _default(setting: Setting) -> str:
    if setting.required:
        return "required"
    if setting.follows:
        return f"as `{BY_COLUMN[setting.follows].key}`"
    return setting.default_in_words


_FACTS: dict[str, Callable[[Setting], str]] = {
    "Key": lambda setting: f"`{setting.key}`",
    "Default": _default,
    "Values": lambda setting: setting.kind.range,
    "Meaning": lambda setting: setting.help + (" An arm can set it too." if setting.on_arm else ""),
}


def _table(settings: Iterable[Setting], **further: Callable[[Setting], str]) -> str:
    facts = _FACTS | further
    return markdown_table(list(facts), [[fact(each) for fact in facts.values()] for each in settings])


def pages() -> dict[Path, str]:
    """As they should be."""
    sections = {
        "sweeps.md": {
            "sampling": _table(SAMPLING.values()),
            "links": markdown_table(
                ["Link", "Is"],
                [
                    [f"`{name}`", ", ".join(f"`{key}` {value}" for key, value in keys.items())]
                    for name, keys in LINKS.items()
                ],
            ),
            "conditions": _table(CONDITIONS.values(), Column=lambda setting: f"`{setting.column}`"),
        },
        "arms.md": {"handshake": _table(settings_of(Handshake).values())},
        "stacks.md": {"programs": _table(settings_of(Programs).values())},
        "certificates.md": {"certificates": _table(CERTIFICATES.values())},
    }
    texts = {DOCS / name: (DOCS / name).read_text() for name in sections}
    for path in texts:
        for name, content in sections[path.name].items():
            texts[path] = with_section(texts[path], name, content)
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
