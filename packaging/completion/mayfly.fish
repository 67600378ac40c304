# mayfly lists the candidates itself, from the tables that it parses by. Status 3 asks for files.

function __mayfly_candidates
    set --local words (commandline --current-process --tokenize --cut-at-cursor)
    set --local typed (commandline --current-token --cut-at-cursor)

    $words[1] --complete $words[2..] "$typed" 2>/dev/null
    if test $status = 3
        __fish_complete_path "$typed"
    end
end

complete --command mayfly --no-files --arguments '(__mayfly_candidates)'
