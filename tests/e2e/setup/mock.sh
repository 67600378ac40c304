#!/bin/bash
# Stands in for each program that test_setup.py links to it. $MOCK holds the host that it plays.
name=${0##*/}
echo "$name $*" >>"$MOCK/calls"
[ ! -e "$MOCK/$name.fails" ] || exit 1

case $name in
id | uname)
	cat "$MOCK/$name.says"
	;;
dpkg-query)
	for package in "${@:3}"; do
		if grep -qx -e "$package" "$MOCK/missing"; then
			echo "config-files $package"
		else
			echo "installed $package"
		fi
	done
	;;
sudo)
	if [ ! -e "$MOCK/credential" ]; then
		[ "$1" != -n ] || exit 1
		echo "password prompt" >>"$MOCK/calls"
		touch "$MOCK/credential"
	fi
	while [[ $1 == -* ]]; do shift; done
	exec "$@"
	;;
esac
