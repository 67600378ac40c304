#!/usr/bin/env bash
# Fails, naming each one, if an option in WANTED does not have its value in CONFIG.
# Kconfig drops an option without a word when it is misspelt or lacks a dependency.
#
# Usage: check.sh WANTED CONFIG
set -euo pipefail

status=0
while IFS='=' read -r option wanted; do
	actual=$(sed -n "s/^$option=//p" "$2")
	if [ "${actual:-n}" != "$wanted" ]; then
		echo "$option=$wanted did not take: it is ${actual:-n}" >&2
		status=1
	fi
done < <(grep '^CONFIG_' "$1")
exit "$status"
