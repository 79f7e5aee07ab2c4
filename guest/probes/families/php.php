<?php
// The audit's probes for PHP. From 8.4 on, lcg_value warns that it is deprecated.
do {
    echo implode("\t", [
        "php_mt_rand=" . mt_rand() . "-" . rand(),
        "php_shuffle=" . str_shuffle(implode(range("a", "z"))),
        "php_lcg_value=" . @lcg_value() . "-" . @lcg_value(),
        "php_uniqid=" . substr(uniqid("", true), 13) . "-" . substr(uniqid("", true), 13),
    ]), "\n";
} while (fgets(STDIN) !== false);
