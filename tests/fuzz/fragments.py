"""The pieces that each parser gives a meaning to."""

# Not a known token's form, so that secret scanners leave this file alone.
RANDOM = "Zx9Qm4Lp7Rt2Vw8Yb3Nc6Kd1Hf5Gj0SaTe4Ui7Oo2Pq"

SHELL_SYNTAX = [
    *(" ", "\n", "\t", ";", "|", "||", "&", "&&", "'", '"', "`", "\\", "\\\n", "$", "$(", "${", "$'", "$?", "(", ")"),
    *("{", "}", "{a,b}", "[", "]", "*", "~", "!", "#", "=", "<", ">", ">>", "<(", "<<<", "<<E\n", "<<'E'\n", "\nE\n"),
]
SHELL = [
    *SHELL_SYNTAX,
    *("ls ", "cat ", "echo ", "cd ", "rm ", "git ", "git commit -m ", "grep -r ", "sed -n ", "awk ", "find . "),
    *("-exec ", "xargs ", "sudo ", "env ", "timeout 5 ", "sh -c ", "ssh h ", "curl ", "psql -c ", "docker exec "),
    *("python ", "npm run ", "-", "--", "-f ", "a", "a=", "1", ".", "../", "/", "2>&1", "\"$(cat <<'E'\n"),
]
SQL = [
    "delete ",
    "from ",
    "update ",
    "set ",
    "drop ",
    "table ",
    "truncate ",
    "as ",
    "t",
    " ",
    "\n",
    *";'.(",
    "--",
    "/*",
]
SECRETS = [
    *SHELL_SYNTAX,
    *("TOKEN=", "password: ", "password", "--token ", "Bearer ", "Cookie: a=", "curl -u a:", "mysql -p", "?sig="),
    *("https://a:", "://", "ghp_", "eyJ", "sk-", "-----BEGIN " + "PRIVATE KEY-----", "<password>", '"secret": '),
    *("define('PASSWORD', ", "machine a ", "kind: Secret\n", "data:\n", "4242 ", "DE89 ", "cvv ", "eval(", "echo "),
    *("@", ":", ",", ".", "-", "+", "%", "/", "a", "x1", "⟦", RANDOM, " rm ", "sh -c ", "@evil.example/"),
]
REPLIES = [
    *(
        "yes",
        "ok",
        "no",
        "approve",
        "approved",
        "reject",
        "replan",
        "edit ",
        "all",
        "but",
        "👍",
        "a",
        "a=",
        "1",
        " and ",
    ),
    *' \n\t=,;:."“”?!&\ufeff\u200e\N{NO-BREAK SPACE}',
]
HOURS = ["Mon", "Fri", "sunday", "09:00", "24:00", "0:00", "9", "²", "UTC", "Europe/Berlin", "../", *" \n-–,:"]
BATCH = [*SHELL_SYNTAX, "a", "cd ", "//", "\r", "\0", "\ufeff", '{"tool":"t"', ',"args":', '{"a":', "1", "NaN", "9e999"]
TRACEPARENT = ["00", "01", "ff", "-", "0" * 16, "4bf92f3577b34da6", " ", "\n", "g", "٣"]
