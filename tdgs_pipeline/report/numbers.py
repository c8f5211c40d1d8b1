"""Measures as people read them, in the terminal and on pages."""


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
