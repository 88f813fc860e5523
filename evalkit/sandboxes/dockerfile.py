"""The part of a Dockerfile that needs no engine: COPY, WORKDIR and ENV, with the ARGs that they use."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.core import EvalkitError

MAX_SIZE = 1_000_000  # of the file, and of one instruction once its variables are expanded
INERT = {"CMD", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "ONBUILD", "SHELL", "STOPSIGNAL", "VOLUME"}
HEREDOC = re.compile(r"""(?:^|\s)\d*<<-?(["']?)([A-Za-z_]\w*)\1""")
VARIABLE = r"\$(?:(?P<bare>\w+)|\{(?P<name>\w+)(?::(?P<operator>[-+])(?P<other>[^{}$]*|[^{}$]*\$\w+))?\})"
TOKEN = re.compile(rf"{VARIABLE}|\$\{{|\\.|.", re.DOTALL)


@dataclass(frozen=True)
class Copy:
    sources: tuple[str, ...]  # patterns in the build context
    target: str  # absolute. It ends with a slash if it must be a folder
    mode: int | None = None


@dataclass
class Recipe:
    """What the last stage of a Dockerfile says."""

    env: dict[str, str]
    workdir: str = "/"
    folders: list[str] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the instructions that would run something


def read(path: Path) -> str:
    if path.stat().st_size > MAX_SIZE:
        raise EvalkitError(f"{path} is larger than the limit of {MAX_SIZE:,} bytes.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def instructions(text: str) -> Iterator[tuple[int, str, str]]:
    """Each instruction's line number, keyword and argument, without comments or here-documents."""
    lines = enumerate(text.rstrip().removesuffix("\\").split("\n"), 1)
    parts: list[str] = []
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        parts.append(line.rstrip().removesuffix("\\"))
        if line.rstrip().endswith("\\"):
            continue
        keyword, argument = [*"".join(parts).split(maxsplit=1), "", ""][:2]
        yield number, keyword.upper(), argument
        parts = []
        for _, ending in HEREDOC.findall(argument) if keyword.upper() in ("RUN", "COPY", "ADD") else ():
            any(line.strip() == ending for _, line in lines)


def parse(text: str, env: Mapping[str, str], name: str = "Dockerfile") -> Recipe:
    """`env` stands in for the base image's variables. What cannot be followed raises EvalkitError."""
    recipe = Recipe(dict(env))
    arguments: dict[str, str] = {}
    for number, keyword, argument in instructions(text):
        try:
            if keyword == "FROM":
                recipe = Recipe(dict(env))
            else:
                _follow(recipe, arguments, keyword, argument)
        except ValueError as error:
            raise EvalkitError(
                f"{name}, line {number}: {error}. Use another sandbox than bwrap-host."
            ) from None
    return recipe


def _follow(recipe: Recipe, arguments: dict[str, str], keyword: str, argument: str) -> None:
    variables = arguments | recipe.env
    if "\0" in argument:
        raise ValueError("the file is not UTF-8 text")
    if keyword in ("RUN", "ENTRYPOINT"):
        recipe.skipped.append(keyword)
    elif keyword == "ARG":
        arguments.update(word.partition("=")[::2] for word in _words(argument, variables) if "=" in word)
    elif keyword == "ENV":
        recipe.env.update(_assignments(argument, variables))
    elif keyword == "WORKDIR":
        recipe.workdir = _absolute(recipe.workdir, _word(argument, variables))
        recipe.folders.append(recipe.workdir)
    elif keyword in ("COPY", "ADD"):
        recipe.copies.append(_copy(keyword, argument, variables, recipe.workdir))
    elif keyword not in (*INERT, "USER"):  # choice.py refuses any user but root
        raise ValueError(f"{keyword[:40]!r} is not an instruction")


def _assignments(argument: str, variables: Mapping[str, str]) -> dict[str, str]:
    first, rest = [*argument.split(maxsplit=1), "", ""][:2]
    words = _words(argument, variables) if "=" in first else [f"{first}={_word(rest, variables)}"]
    if not all(re.match("[^=]+=", word) for word in words):
        raise ValueError("ENV takes NAME=value")
    return dict(word.split("=", 1) for word in words)


def _copy(keyword: str, argument: str, variables: Mapping[str, str], workdir: str) -> Copy:
    mode = None
    while flag := re.match(r"--([\w-]+)=?(\S*)\s*", argument):
        if flag[1] == "chmod" and re.fullmatch("[0-7]{3,4}", flag[2]):
            mode = int(flag[2], 8)
        elif flag[1] not in ("chown", "link"):
            raise ValueError(f"{keyword} {flag[0].strip()} needs a container engine")
        argument = argument[flag.end() :]
    if re.fullmatch(r'\[\s*"[^"\\]*"(\s*,\s*"[^"\\]*")*\s*\]', argument):
        words = [_word(word, variables) for word in json.loads(argument)]
    else:
        words = _words(argument, variables)
    if len(words) < 2:
        raise ValueError(f"{keyword} takes a source and a target")
    *sources, target = words
    for source in sources:
        fetched_or_unpacked = keyword == "ADD" and re.search(r"://|^git@|\.(tar(\.\w+)?|t[gx]z)$", source)
        if fetched_or_unpacked or source.startswith("<<"):
            raise ValueError(f"{keyword} {source} needs a container engine")
    slash = "/" if posixpath.basename(target) in ("", ".") else ""
    return Copy(tuple(sources), _absolute(workdir, target).rstrip("/") + slash or "/", mode)


def _absolute(folder: str, path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(folder, path)).lstrip("/")


def _word(text: str, variables: Mapping[str, str]) -> str:
    return "".join(_words(text, variables, split=False))


def _words(text: str, variables: Mapping[str, str], split: bool = True) -> list[str]:
    """Split at spaces, remove quotes and expand variables, as Docker does."""
    words: list[list[str]] = [[]]
    quote, size = "", 0
    for match in TOKEN.finditer(text):
        token = match[0]
        if token in ("'", '"') and quote in ("", token):
            quote, token = "" if quote else token, ""
        elif quote == "'":
            pass
        elif token == "${":
            raise ValueError("only ${NAME}, ${NAME:-default} and ${NAME:+other} are understood")
        elif match["bare"] or match["name"]:
            token = _expand(match, variables)
        elif token.startswith("\\") and (not quote or token[1:] in '"$\\'):
            token = token[1:]
        elif token.isspace() and split and not quote:
            words.append([])
            continue
        words[-1].append(token)
        if (size := size + len(token)) > MAX_SIZE:
            raise ValueError(f"it expands to over {MAX_SIZE:,} characters")
    if quote:
        raise ValueError("a quote is not closed")
    return ["".join(word) for word in words if word]


def _expand(match: re.Match[str], variables: Mapping[str, str]) -> str:
    value = variables.get(match["bare"] or match["name"], "")
    if match["operator"] == ("+" if value else "-"):
        return _word(match["other"], variables)
    return value
