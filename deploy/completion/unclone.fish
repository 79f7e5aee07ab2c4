function __unclone_complete
    set -l current (commandline --current-token --cut-at-cursor)
    set -l before (commandline --tokenize --current-process --cut-at-cursor)
    set -l found (unclone --complete-with-names $before[2..] "$current" 2>/dev/null)
    string join \n -- $found
    set -q found[1]; or __fish_complete_path "$current"
end
complete --command unclone --no-files --arguments '(__unclone_complete)'
