"""A paper's claim, and what the measurements say of it."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from esvbench.views.sections import Section


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    MISPRINT = "misprint"
    BUSY = "machine was busy"
    UNJUDGED = "not judged"


_TONES = {
    Verdict.REPRODUCED: "good",
    Verdict.NOT_REPRODUCED: "bad",
    Verdict.MISPRINT: "odd",
    Verdict.BUSY: "odd",
    Verdict.UNJUDGED: "open",
}


class Finding(NamedTuple):
    verdict: Verdict
    measured: str

    @classmethod
    def of(cls, holds: bool, measured: str, *cells: pd.DataFrame) -> Finding:
        """The finding on a claim that holds or not. It is withheld if any of the cells it rests on was disturbed."""
        if any(frame["busy"].any() for frame in cells):
            return cls(Verdict.BUSY, "other work disturbed its cells; --resume repeats them")
        return cls(Verdict.REPRODUCED if holds else Verdict.NOT_REPRODUCED, measured)

    @classmethod
    def needs(cls, what: str) -> Finding:
        return cls(Verdict.UNJUDGED, f"needs {what}")


class Claim(NamedTuple):
    text: str
    accepted: str
    published: str
    finding: Finding


def verdict_section(title: str, claims: Sequence[Claim]) -> Section:
    counts = Counter(claim.finding.verdict for claim in claims)
    tally = "; ".join(f"{verdict}: {counts[verdict]}" for verdict in Verdict if counts[verdict])
    table = pd.DataFrame(
        {
            "verdict": str(claim.finding.verdict),
            "claim": claim.text,
            "published": claim.published,
            "accepted": claim.accepted,
            "found here": claim.finding.measured,
        }
        for claim in claims
    )
    tones = [_TONES[claim.finding.verdict] for claim in claims]
    return Section(title, [f"Of {len(claims)} claims, {tally}."], table, tones=tones)
