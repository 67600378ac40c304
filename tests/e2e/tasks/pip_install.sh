#!/usr/bin/env bash
# Makes a tiny wheel, installs it with a plain `pip install`, and uses it.
set -eu

mkdir -p wheel/tiny-1.0.dist-info
cd wheel
echo 'answer = 42' >tiny.py
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' >tiny-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.0.dist-info/WHEEL
touch tiny-1.0.dist-info/RECORD
python -m zipfile --create ../tiny-1.0-py3-none-any.whl ./*
cd ..
pip install --quiet --no-index tiny-1.0-py3-none-any.whl
python -c 'import requests, tiny; print(tiny.answer)'
