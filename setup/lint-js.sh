#!/usr/bin/env bash
# Installs the tools that check the dashboard, at the versions in lint-js/.
#
# Usage: lint-js.sh LINK    which then leads to node_modules/
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/lib.sh"

build() {
	cp "$here"/lint-js/package*.json "$1"
	(cd "$1" && npm ci --ignore-scripts --no-audit --no-fund)
}

entry=$(cached lint-js "$(cat "$here"/lint-js/*.json | cache_key)" build)
mkdir -p "$(dirname "$1")"
ln -sfT "$entry" "$1"
