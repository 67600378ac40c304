#!/usr/bin/env bash
# Fetches the programs that judge the daemon from outside: Prometheus and Schemathesis. Debian's
# package of the first is only unpacked, since installing it would start a service.
#
# Usage: inspectors.sh LINK    which then leads to prometheus, promtool and venv/
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/lib.sh"

python=${PYTHON:-/usr/bin/python3}
requirements=$here/schemathesis-requirements.txt

build() {
	say "inspectors: fetching from Debian and PyPI" 2>&3
	debian_apt apt-get download prometheus
	dpkg-deb --extract prometheus_*.deb package
	mv package/usr/bin/{prometheus,promtool} "$1"
	"$python" -m venv "$1/venv"
	"$1/venv/bin/pip" install --disable-pip-version-check --no-deps --requirement "$requirements"
}

entry=$(cached inspectors "$({ "$python" --version && cat "$requirements"; } | cache_key)" build)
mkdir -p "$(dirname "$1")"
ln -sfT "$entry" "$1"
