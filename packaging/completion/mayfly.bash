# shellcheck shell=bash
# mayfly lists the candidates itself, from the tables that it parses by. Status 3 asks for files.

_mayfly() {
	local words candidates typed=$2
	COMPREPLY=()

	# COMP_WORDS would be split at each = and : too.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
	[[ ${COMP_LINE:COMP_POINT-1:1} != [[:blank:]] ]] || words+=('')

	candidates=$("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)
	if [ $? = 3 ]; then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$typed")
	elif [ -n "$candidates" ]; then
		mapfile -t COMPREPLY < <(cut -f1 <<<"$candidates")
	fi
}

complete -F _mayfly mayfly
