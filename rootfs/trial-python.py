"""What the first clone with a waiting Python runs; see trial.sh."""

print(1)
