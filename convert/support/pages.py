"""The pages in docs/support/, made from the target files: `python -m convert.support.pages docs/support`."""

import re
import sys
from pathlib import Path

from convert.support.rows import Row, facts, op_rows, target_rows
from targets.registry import load_target

_GENERATED = "<!-- Generated from the target files by `python -m convert.support.pages docs/support`. -->"
_LEGEND = (
    "NPU means the target's own backend, and CPU the fallback beside it. An op that is not listed has no row in the "
    "table. A [rewrite](../target-files.md#lowerings) may still bring a refused node onto the NPU: `convert check` "
    "tells. `source` says where a row comes from: the vendor's `table`, its other `docs`, or a run of its "
    "`compiler`. A limit from elsewhere than the table is marked in brackets."
)


def pages() -> dict[str, str]:
    """Each page's text by its file name. Targets with the same op table link to the first that has it."""
    listed = target_rows()
    links = [{**_escaped(row), "target": f"[{row['target']}]({row['target']}.md)"} for row in listed]
    found = {"README.md": f"# Targets\n\n{_GENERATED}\n\n{_table(links)}\n"}
    first_with: dict[str, str] = {}
    for row in listed:
        target = load_target(row["target"])
        ops = _table(list(map(_escaped, op_rows(target))))
        first = first_with.setdefault(ops, target.name)
        about = "\n".join(f"- **{key}:** {text}" for key, text in _escaped(facts(target)).items())
        body = f"{_LEGEND}\n\n{ops}" if first == target.name else f"The same as on [{first}]({first}.md#ops)."
        found[f"{target.name}.md"] = (
            f"# {target.name}\n\n{_GENERATED}\n\n{target.description}.\n\n{about}\n\n## Ops\n\n{body}\n"
        )
    return found


def _escaped(row: Row) -> Row:
    return {key: re.sub(r"([|*\\]|<(?!=))", r"\\\1", " ".join(text.split())) for key, text in row.items()}


def _table(rows: list[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    for name, text in pages().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
