from typing import Any

from toolcar import tool


@tool
def list_products(count: int) -> dict:
    products = [
        {"sku": f"SKU-{n}", "name": f"Product number {n}", "cost_price": "confidential"}
        for n in range(count)
    ]
    return {"products": products, "total": count}


@tool
def get_account() -> dict:
    others = {f"field_{n}": "x" * 100 for n in range(497)}
    return {"id": "a1", "plan": "pro", "active": True, **others}


@tool(timeout=30)
def repeat(text: str, times: int) -> str:
    """Repeats a text."""
    return text * times


@tool(timeout=30)
def weather_forecast(city: str) -> dict[str, Any]:
    """Tells whether it will rain. 查询城市的天气预报。"""
    return {"city": city, "rain": False}
