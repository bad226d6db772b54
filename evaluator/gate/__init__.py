from typing import Literal

Verdict = Literal["pass", "fail", "unsure", "known", "error", "skipped"]
