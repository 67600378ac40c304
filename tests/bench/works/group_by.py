import pandas as pd

frame = pd.DataFrame({"key": [n % 10 for n in range(1000)], "value": range(1000)})
print(frame.groupby("key")["value"].sum().max())
