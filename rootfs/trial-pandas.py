"""What the first clone with a waiting pandas runs; see trial.sh."""

import pandas as pd

sales = pd.DataFrame({"shop": ["north", "south"] * 50, "day": range(100), "takings": 9.5})
print(sales.groupby("shop")["takings"].mean(), sales[sales["day"] > 50].groupby("day").sum().size)
