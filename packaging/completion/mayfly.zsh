#compdef mayfly
# mayfly lists the candidates itself, from the tables that it parses by. Status 3 asks for files.

local lines
local -a candidates

lines=$(${(Q)words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)
if (( $? == 3 )); then
	_files
else
	candidates=(${${(f)lines}/$'\t'/:})
	_describe mayfly candidates
fi
