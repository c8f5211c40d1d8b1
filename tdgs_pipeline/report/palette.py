"""The colours of every figure and page. They stay distinct under the common kinds of colour blindness."""

from tdgs_pipeline.core.verdict import Verdict

VERDICT_COLOURS = {
    Verdict.CORRECT: "#3d7ab5",
    Verdict.INCORRECT: "#d1401f",
    Verdict.MISSING: "#454b54",
    Verdict.UNJUDGED: "#c9a227",
}
PARTNER_COLOURS = ("#1f5f9e", "#2a9d8f", "#8fb4d9")
