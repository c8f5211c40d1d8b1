"""How numbers and verdicts look, in the terminal, in figures and on pages."""

from tdgs_pipeline.core.verdict import Verdict

# These stay distinct under the common kinds of colour blindness.
VERDICT_COLOURS = {
    Verdict.CORRECT: "#3d7ab5",
    Verdict.INCORRECT: "#d1401f",
    Verdict.MISSING: "#454b54",
    Verdict.UNJUDGED: "#c9a227",
}
PARTNER_COLOURS = ("#1f5f9e", "#2a9d8f", "#8fb4d9")


def figure(value: object) -> str:
    """A count, a share, or an interval of shares. A dash is an undefined value, and only 0 and 1 look exact."""
    match value:
        case None:
            return "-"
        case (low, high):
            return f"{figure(low)} to {figure(high)}"
        case int():
            return f"{value:,}"
        case float() if 0 < value < 1e-4:
            return f"{value:.1e}"
        case float() if 0.9999 < value < 1:
            return ">0.9999"
        case float():
            return f"{value:.4f}"
    return str(value)
