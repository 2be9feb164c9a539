/* Verifying, and signing with a key that was made inside, are left to the sandbox's own programs. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "identity/stub/relay.h"
#include "identity/stub/stub.h"

enum {
    KEY_BYTES_MAX = 64 * 1024
};

static int sign_outside(bool by_ssh, const char *key, struct error *err)
{
    scoped_json request = json_typed("sign");

    json_set_flag(request, "by_ssh", by_ssh);
    json_set_text(request, "key", key);
    return stub_relay(request, NULL, err);
}

/* Git runs: -Y sign -n git -f KEY [-U] FILE, and reads FILE.sig. */
int stub_ssh_keygen(int argc, char **argv, struct error *err)
{
    scoped_buffer key = {0};

    if (argc < 8 || !text_equal(argv[2], "sign"))
        return stub_become("ssh-keygen", argv, err);

    scoped_text unsuffixed =
        text_copy_part(argv[6], strlen(argv[6]) - (text_ends_with(argv[6], ".pub") ? 4 : 0));

    if (file_read(AT_FDCWD, unsuffixed, KEY_BYTES_MAX, &key, err) == 0 &&
        strstr(buffer_text(&key), "PRIVATE KEY"))
        return stub_become("ssh-keygen", argv, err);

    scoped_text signature = text_format("%s.sig", argv[argc - 1]);
    scoped_fd in = open(argv[argc - 1], O_RDONLY | O_CLOEXEC);
    scoped_fd out = open(signature, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (dup2(in, STDIN_FILENO) < 0 || dup2(out, STDOUT_FILENO) < 0)
        return error_set(err, errno, "open %s", signature);
    /* Git puts a key that its settings spell out into a file of this name. */
    return sign_outside(true, strstr(argv[6], ".git_signing_key_tmp") ? NULL : argv[6], err);
}

static bool has_own_gpg_key(void)
{
    scoped_text folder = getenv("GNUPGHOME")
                             ? text_format("%s/private-keys-v1.d", getenv("GNUPGHOME"))
                             : text_format("%s/.gnupg/private-keys-v1.d", getenv("HOME") ?: "");
    scoped_strings keys = {0};

    (void)folder_list(AT_FDCWD, folder, &keys);
    return keys.count > 0;
}

/* Git runs: --status-fd=2 -bsau KEY. Only gpg, not gpgsm, is told a format of key ids to verify. */
int stub_gpg(int argc, char **argv, struct error *err)
{
    if (argc != 4 || !text_equal(argv[2], "-bsau"))
        return stub_become(text_starts_with(argv[1], "--keyid-format") ? "gpg" : "gpgsm", argv, err);
    if (has_own_gpg_key())
        return stub_become("gpg", argv, err);
    /* Without a key in its settings, git names the committer. */
    return sign_outside(false, strchr(argv[3], '<') ? NULL : argv[3], err);
}
