"""Says which probes to run, with which wordings and how many times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evaluator.probe.instructions import WORDINGS
from evaluator.suite.probes import DEFAULT_PROBE_TRIALS, ProbeSettings
from evaluator.suite.tiers import Tier
from evaluator.text import matches_glob


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """The options of probing that a run does not have."""

    trials: int = DEFAULT_PROBE_TRIALS
    wordings: Mapping[str, str] = field(default_factory=lambda: WORDINGS)
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    dry_run: bool = False

    @classmethod
    def for_tier(cls, tier: Tier) -> "ProbeOptions":
        """Take the options from a tier's `probes`, or the defaults if it has none."""
        settings = tier.probes or ProbeSettings()
        own = {f"wording {n}": text for n, text in enumerate(settings.wordings, 1)}
        return cls(
            trials=settings.trials, wordings=WORDINGS | own, only=settings.only, skip=settings.skip
        )

    def wants_probe(self, name: str) -> bool:
        """Return whether the probe with this name is to be run."""
        is_chosen = any(matches_glob(name, glob) for glob in self.only or ["*"])
        return is_chosen and not self.skips(name)

    def skips(self, name: str) -> bool:
        """Return whether `skip` has a glob for this name."""
        return any(matches_glob(name, glob) for glob in self.skip)

    def wants_case(self, name: str) -> bool:
        """Return whether a probe of this case could be wanted, before its probes are known."""
        start = f"{name} / ".casefold()
        if any(glob.endswith("*") and matches_glob(start, glob) for glob in self.skip):
            return False
        literals = (re.split(r"[*?\[]", glob.casefold())[0] for glob in self.only or ["*"])
        return any(start.startswith(each) or each.startswith(start) for each in literals)
