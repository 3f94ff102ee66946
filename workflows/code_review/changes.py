"""What a pull request changes: the repository beside its `base`."""

from difflib import SequenceMatcher
from typing import NamedTuple

from emaos import ToolContext

from .repository import Repository

# A removed check leaves no line of its own to blame, so the lines after it stand for it.
LINES_AFTER_REMOVAL = 3


class Change(NamedTuple):
    lines: range
    """The lines, from 1, that are new. Where lines were only removed, it is empty."""
    removed: list[str]

    @property
    def touched(self) -> range:
        start = self.lines.start
        return self.lines or range(max(1, start - 1), start + LINES_AFTER_REMOVAL)


class Changes:
    """Without a base, everything is new."""

    def __init__(self, repository: Repository, base: Repository) -> None:
        self.repository, self.base = repository, base
        self.deleted = [name for name in base.files if name not in repository.files]
        moved = {base.files[name].sha256: name for name in self.deleted}
        self._earlier = {
            name: name if name in base.files else moved.get(file.sha256)
            for name, file in repository.files.items()
        }
        self._changes: dict[str, list[Change]] = {}

    @classmethod
    def of_run(cls, context: ToolContext) -> "Changes":
        return cls(Repository.of(context), Repository.of(context, "base"))

    def earlier(self, name: str) -> str | None:
        """The file's name in the base."""
        return self._earlier[name]

    def has_changed(self, name: str) -> bool:
        earlier = self.earlier(name)
        return not earlier or self.base.files[earlier].sha256 != self.repository.files[name].sha256

    def of(self, name: str) -> list[Change]:
        if name not in self._changes:
            earlier = self.earlier(name)
            old = [line.rstrip() for line in self.base.lines(earlier)] if earlier else []
            new = [line.rstrip() for line in self.repository.lines(name)]
            self._changes[name] = [
                Change(range(start + 1, end + 1), old[old_start:old_end])
                for kind, old_start, old_end, start, end in SequenceMatcher(
                    None, old, new
                ).get_opcodes()
                if kind != "equal"
            ]
        return self._changes[name]

    def touch(self, name: str, *lines: int) -> bool:
        return any(line in change.touched for change in self.of(name) for line in lines)
