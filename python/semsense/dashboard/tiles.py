"""The user's tile server."""

import re
from typing import NamedTuple

from semsense.errors import SemsenseError


class Tiles(NamedTuple):
    template: str
    host: str
    credit: str

    @classmethod
    def parse(cls, text: str) -> "Tiles":
        """What follows a # is the provider's credit. No server ever sees that part of an address."""
        template, _, credit = text.strip().partition("#")
        match = re.match(r"https?://([\w.-]+(:\d+)?)(?=/)", template)
        if not match or set(re.findall(r"\{(.*?)\}", template)) != set("zxy"):
            raise SemsenseError("--tiles takes an address such as https://HOST/{z}/{x}/{y}.png")
        return cls(template, match[1], credit.strip() or f"Map from {match[1]}")

    @property
    def schemes(self) -> str:
        """For the page's content policy. A tile server may redirect to any host."""
        return "https:" if self.template.startswith("https:") else "https: http:"
