#!/usr/bin/env bash
# Takes uPlot, which draws the dashboard's charts, from npm's registry. Debian has no package of it.
#
# Usage: uplot.sh FOLDER
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=setup/lib.sh
. "$(dirname "$(realpath "$0")")/lib.sh"

version=1.6.32
sha512=2883159c6ebccefbb95d751b0b82d010f9e1c0ec41b8bc96d401eda66e882935c89a46cb824332fa369b8cb8122cc6ac36e186cd09bf7a9ded3a4c93c6989023
archive=uplot-$version.tgz

# npm knows the host's mirror and proxy, but is too large to install for one file.
download() {
	if command -v npm; then
		npm pack --ignore-scripts "uplot@$version"
	else
		curl --fail --silent --show-error --location --retry 3 --output "$archive" \
			"${npm_config_registry:-https://registry.npmjs.org}/uplot/-/$archive"
	fi
}

build() {
	download
	sha512sum --check <<<"$sha512  $archive"
	tar --extract --no-same-owner --file "$archive"
	cp package/dist/uPlot.esm.js "$1/uplot.js"
	cp package/dist/uPlot.min.css "$1/uplot.css"
	cp package/dist/uPlot.d.ts "$1/uplot-types.d.ts"
	cp package/LICENSE "$1/uplot-license.txt"
}

entry=$(cached uplot "$version" build)
mkdir -p "$1"
cp "$entry"/* "$1"
