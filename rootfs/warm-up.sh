#!/usr/bin/env bash
# Runs in a template's VM before its snapshot. What it reads is then in the page cache of every
# clone, as memory that they all share.

python3 -c 'import argparse, asyncio, collections, csv, dataclasses, datetime, decimal, hashlib
import json, logging, math, pathlib, random, re, sqlite3, statistics, subprocess, tempfile, uuid'
node -e 'console.log(require("fs").readdirSync("/"))'
sh -c 'ls / | sort | grep . | sed 1q | cat; env true'

# Left for later, this would be written out by every clone.
sync
