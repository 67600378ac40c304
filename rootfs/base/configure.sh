#!/bin/sh
# Runs inside the image, after its packages and files are in place.
set -eu

useradd --uid 1000 --create-home --shell /bin/bash user
chmod 440 /etc/sudoers.d/user
