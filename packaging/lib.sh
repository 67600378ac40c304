# shellcheck shell=bash
# What install.sh and deb.sh share. Both run from the top of the source.

# shellcheck source=setup/lib.sh
. setup/lib.sh

# constant HEADER NAME: the value of a #define, without its quotes.
constant() {
	sed -nE "s/^#define $2 \"?([^\" ]*).*/\1/p" "$1"
}

# fill NAME=VALUE...: copies standard input, with each VALUE in place of its @NAME@.
fill() {
	local text pair
	text=$(cat)
	for pair; do
		text=${text//"@${pair%%=*}@"/"${pair#*=}"}
	done
	printf '%s\n' "$text"
}

# The time of the source, in seconds.
source_time() {
	git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile
}
