"""Keeps keys and the user's home directory out of whatever is stored or sent."""

import json
import os
import re
from pathlib import Path
from typing import Any

from evalkit.core.hashing import digest
from evalkit.jobs.files import encode, map_text, shallow

MASKED = "[masked "  # how every mask begins
_SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIALS?|AUTH|AUTHORIZATION)(_|$)", re.I)
_SHORTEST_SECRET = 8
_KEY_SHAPES = {
    "sk-": r"[\w-]{20,}",
    "lsv2_": r"\w{20,}",
    **dict.fromkeys(("ghp_", "gho_", "ghs_", "github_pat_"), r"\w{30,}"),
    "hf_": r"[A-Za-z0-9]{30,}",
    "AKIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{35}",
    "xox": r"[bp]-[\w-]{20,}",
    "-----BEGIN ": r"[A-Z ]*PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
}
# Each starts with its literal prefix, so that `re` can skip ahead to it. No key starts inside a word, but
# one may follow an escaped newline, a colour code or a URL's escape, which all end in a letter or digit.
_START = r"{0}(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0})|(?<=[\[\d][mK]{0})|(?<=%\w\w{0}))"
_KEYS = {start: _START.format(start) + rest for start, rest in _KEY_SHAPES.items()}
_URL_PASSWORD = re.compile(r"(://[\w.%+-]*:)([^\s/@\"\\${<\[][^\s/@\"\\]{7,255})(?=@)")


class Masker:
    """Masks secret-looking variables' values, well-known key shapes, URL passwords and the home directory.

    A container's home is /root too, so that one is masked only in text that comes from the `host`.
    """

    def __init__(self, host: bool = False) -> None:
        secrets = [(value, name) for name, value in os.environ.items() if _is_secret(name, value)]
        self._secrets = dict(sorted(secrets, key=lambda secret: -len(secret[0])))
        self.keep: set[str] = set()  # names that must stay as they are to be found again
        home = str(Path.home())
        self._homes = [home] if len(home) > 1 and (host or home != "/root") else []
        self._signs = [*self._secrets, *_KEYS, *self._homes]  # to find one is far quicker than any pattern
        self._json_signs = [encode(sign)[1:-1] for sign in self._signs]

    def text(self, text: str) -> str:
        if text in self.keep or not _may_leak(text, self._signs):
            return text
        for value, name in self._secrets.items():
            text = text.replace(value, f"{MASKED}{name}]")
        if shapes := "|".join(shape for start, shape in _KEYS.items() if start in text):
            text = re.sub(shapes, lambda key: _masked(key[0]), text, flags=re.A)
        text = _URL_PASSWORD.sub(lambda found: f"{found[1]}{MASKED}password]", text)
        for home in map(re.escape, self._homes):
            text = re.sub(rf"{home}(?<![\w.-]{home})(?![\w-])", "~", text)
        return text

    def json(self, data: Any) -> str:
        """The data as JSON, with its text masked."""
        encoded = encode(data)
        if _may_leak(encoded, self._json_signs):
            return encode(map_text(self.text, shallow(json.loads(encoded))))
        return encoded

    def data(self, data: Any) -> Any:
        return json.loads(self.json(data))


def _may_leak(text: str, signs: list[str]) -> bool:
    return any(map(text.__contains__, signs)) or bool(_URL_PASSWORD.search(text))


def _masked(key: str) -> str:
    """Different keys stay different, so that a regraded answer is right only if it was right before."""
    return f"{MASKED}key {digest(key)[:6]}]"


def _is_secret(name: str, value: str) -> bool:
    is_setting = len(value) < _SHORTEST_SECRET or (value.startswith("/") and os.path.lexists(value))
    return bool(_SECRET_NAME.search(name)) and not is_setting
