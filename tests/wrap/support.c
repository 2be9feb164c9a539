#include "tests/wrap/support.h"

void vendors_start(void)
{
    lab_start_hosts();
    cr_assert_str_eq(
        process_line(lab_root_start("exec nsenter --net=/run/netns/far $SOURCE/tests/wrap/vendors.py $LAB")),
        "ready");
    lab_setenv("SSL_CERT_FILE", lab_path("vendors.pem"));
}

void home_write(const char *path, const char *text)
{
    lab_write(text_format("%s/%s", lab.home, path), text);
}

void path_add(const char *folder)
{
    lab_setenv("PATH", text_format("%s:%s", folder, lab_must("printf %%s \"$PATH\"")));
}

void need_agent(const char *name)
{
    char *folder = realpath(text_format("%s/build/peers/node_modules/.bin", lab.source), NULL);

    if (!folder || !lab_exists(text_format("%s/%s", folder, name)))
        cr_skip_test("%s is not installed; `make peers` installs it", name);
    path_add(folder);
}
