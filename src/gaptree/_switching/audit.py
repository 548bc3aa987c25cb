"""Why lines of a log are left out."""

from collections.abc import Mapping

REASONS = {
    "no_household": "lines without a household",
    "no_product": "lines without a product",
    "no_time": "lines without a time",
    "no_quantity": "lines without a quantity",
    "quantity_not_positive": "lines with zero or negative quantity",
    "zero_weight": "lines of households with zero weight",
    "outside_window": "lines outside the date window",
    "other_products": "lines of other products",
    "no_segment": "lines in no segment",
    "outsized_household": "lines of households too large to be real (see max_lines)",
    "pairs_too_far_apart": "pairs further apart than max_interval",
    "kept_without_revenue": "blank revenues (the lines count, with revenue 0)",
}


def describe(audit: Mapping[str, int]) -> str:
    left_out = [f"{count:,} {REASONS[reason]}" for reason, count in audit.items() if count]
    return f"Left out: {'; '.join(left_out)}." if left_out else "No line was left out."
