#include "tests/settings/support.h"

void home_write(const char *path, const char *text)
{
    lab_write(text_format("%s/%s", lab.home, path), text);
}

const char *inside(const char *options, const char *script)
{
    return lab_must("postern run %s -- sh -ec %s", options, shell_quote((const char *[]){script, NULL}));
}

void assert_kept_out(const char *secret)
{
    const char *seen = inside("", "echo began; env; find -L ~ /run/postern /etc/*pip* /etc/gitconfig -type f"
                                  " -exec cat {} + 2>/dev/null || true");

    assert_contains(seen, "began");
    assert_lacks(seen, secret);
    lab_expect("", "grep -rlF -- %s %s || true", secret, lab.state);
}
