/* postern-git: what git in a sandbox runs in place of ssh, ssh-keygen and gpg, and to ask for a
 * password. Nothing outside trusts it. */
#include <stdio.h>

#include "common/flags.h"
#include "common/placeholder.h"
#include "common/text.h"
#include "identity/stub/stub.h"

enum {
    EXIT_FAILED = 255 /* As ssh has it. */
};

int main(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    struct error err;

    if (argc == 2 && (text_starts_with(first, "Username") || text_starts_with(first, "Password")))
        return puts(text_starts_with(first, "Username") ? GIT_USER : GIT_PLACEHOLDER) < 0;

    const int status = text_equal(first, "-Y")         ? stub_ssh_keygen(argc, argv, &err)
                       : text_starts_with(first, "--") ? stub_gpg(argc, argv, &err)
                                                       : stub_ssh(argc, argv, &err);

    return status < 0 ? command_fail(EXIT_FAILED, &err) : status;
}
