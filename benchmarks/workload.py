"""The tools that every server runs, and their arguments."""

from typing import Any

SMALL = {"resource_key": "orders-db", "window_days": 7}
# 90 KB as JSON.
LARGE = {
    "items": [
        {"sku": f"sku-{n:06}-blue", "quantity": n % 9 + 1, "price": n * 1.25, "tags": ["new", "eu"]}
        for n in range(1090)
    ]
}
ARGUMENTS: dict[str, Any] = {
    "summary": SMALL,
    "summary_async": SMALL,
    "wide_summary": SMALL,
    "count_items": LARGE,
    "waits": {},
    "waits_async": {},
}
