"""Totals sales.csv by region, prints the totals, and writes them to summary.csv."""

import csv
import platform
from collections import defaultdict
from decimal import Decimal


def revenue_by_region(path: str) -> dict[str, Decimal]:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    with open(path, newline="", encoding="utf-8-sig") as file:
        for sale in csv.DictReader(file):
            totals[sale["region"]] += int(sale["units"]) * Decimal(sale["price"])
    return totals


def main() -> None:
    print(f"Hello from Linux {platform.release()}.")
    ranking = sorted(revenue_by_region("sales.csv").items(), key=lambda row: -row[1])
    for region, revenue in ranking:
        print(f"{region:<8}{revenue:>10,}")
    with open("summary.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("region", "revenue"), *ranking])


if __name__ == "__main__":
    main()
