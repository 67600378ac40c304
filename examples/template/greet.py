"""Is part of the template, as is the variable that it prints."""

import os

print(os.environ["GREETING"])
