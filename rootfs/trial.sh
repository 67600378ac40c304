#!/usr/bin/env bash
# Runs in the first clone of a snapshot. The pages that it touches are mapped in advance for every
# later one, so it should do what most short tasks do, and no more.

echo 'print(1)' >trial.py
python3 trial.py
env true
sleep 0.001 # A clone whose timer is dead must not pass.
