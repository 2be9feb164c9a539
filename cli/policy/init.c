/* `policy init`: a short, commented policy for the workspace, with the registries that the user's tools use.
 */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/policy/cli.h"
#include "cli/policy/registries.h"
#include "cli/policy/saved.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern policy init [--yes] [-C DIR]\n"
    "\n"
    "Writes .postern/policy.json in the workspace, and trusts it as written. It allows the registries that\n"
    "your own npm, pip, cargo and Go are set to use; on a terminal it asks about each. It never overwrites.\n"
    "\n"
    "  --yes   allow each registry without asking\n"
    "  -C DIR  the workspace\n"
    "\n"
    "Examples\n"
    "  postern policy init\n";

static const char opening[] =
    "// What Postern lets commands do in this workspace. After an edit, run `postern policy trust`.\n"
    "{\n"
    "  \"version\": 1,\n"
    "  \"network\": {\n"
    "    // For a host that is not listed: \"ask\", \"deny\", or \"report\" (allow it, and mark it in the log).\n"
    "    // To find what a build needs, run it under \"report\", then `postern policy suggest`.\n"
    "    \"default\": \"ask\",\n"
    "    // Such as \"docs.example.com\", \"*.example.com\" or \"git.example.com:22\".\n"
    "    \"allow\": [";

static const char closing[] =
    "    // A deny wins over any allow.\n"
    "    \"deny\": []\n"
    "  },\n"
    "  // Secrets are hidden, and writes to hooks and editors' settings quarantined, already. Add your own patterns.\n"
    "  \"files\": { \"hide\": [], \"protect\": [] }\n"
    "}\n";

static void offer(const struct registry *registry, bool ask, struct strings *rules, struct strings *ports)
{
    const bool is_local = host_is_localhost(&registry->host);
    const char *private = registry->private && !is_local ? ", at a private address" : "";
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(&registry->host, registry->port, endpoint);

    scoped_text question = text_format("Allow %s (%s%s)?", endpoint, registry->tool, private);

    if (ask && !confirm(question))
        return;
    if (!ask)
        print_line("Allowed %s (%s%s)", endpoint, registry->tool, private);
    if (is_local)
        strings_add_owned(ports, text_format("%u", registry->port));
    else
        strings_add_owned(rules,
                          text_format("      { \"host\": \"%s\", %s\"reason\": \"%s registry\" }", endpoint,
                                      registry->private ? "\"private\": true, " : "", registry->tool));
}

static char *compose(const char *workspace, bool ask)
{
    scoped_strings rules = {0}, ports = {0};
    struct registries registries;
    struct buffer text = {0};

    registries_find(workspace, &registries);
    for (size_t i = 0; i < registries.count; i++)
        offer(&registries.items[i], ask, &rules, &ports);
    free(registries.items);

    scoped_text rule_list = strings_join(&rules, ",\n");
    scoped_text port_list = strings_join(&ports, ", ");

    buffer_add(&text, opening);
    if (rules.count)
        buffer_printf(&text, "\n%s\n    ", rule_list);
    buffer_add(&text, "],\n");
    if (ports.count)
        buffer_printf(&text, "    // Registries on this machine's localhost.\n    \"host_ports\": [%s],\n",
                      port_list);
    buffer_add(&text, closing);
    return buffer_take(&text);
}

static int write_new(int root, const char *text, struct error *err)
{
    if (mkdirat(root, ".postern", 0777) < 0 && errno != EEXIST)
        return error_set(err, errno, "make .postern");

    scoped_fd folder = open_beneath(root, ".postern", O_PATH | O_DIRECTORY, 0);

    if (folder < 0)
        return error_say(err, -folder, ".postern is a link or a file, not a folder; remove it first");

    scoped_fd fd = open_beneath(folder, "policy.json", O_WRONLY | O_CREAT | O_EXCL, 0666);
    const int result = fd < 0 ? fd : fd_write_all(fd, text, strlen(text));

    if (result < 0 && fd >= 0)
        unlinkat(folder, "policy.json", 0);
    return result < 0 ? error_set(err, -result, "write " WORKSPACE_POLICY) : 0;
}

static int initialise(const char *workspace, bool ask, struct error *err)
{
    scoped_fd root = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char digest[DIGEST_SIZE];

    if (root < 0)
        return error_set(err, errno, "open %s", workspace);
    if (faccessat(root, WORKSPACE_POLICY, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return error_say(err, EEXIST, "%s/" WORKSPACE_POLICY " exists already; edit or remove it", workspace);
    if (check_network_unlocked(err) < 0) /* Its rules would stop every session here. */
        return error_result(err);

    scoped_text text = compose(workspace, ask);

    digest_hex(text, strlen(text), digest);
    if (write_new(root, text, err) < 0 || trust_pin(workspace, digest, err) < 0)
        return error_result(err);
    print_line("Wrote and trusted %s/" WORKSPACE_POLICY, workspace);
    return 0;
}

int policy_command_init(int argc, char **argv)
{
    bool yes = false;
    const struct flag flags[] = {{"--yes", .on = &yes}, {0}};
    scoped_text workspace = NULL;
    struct error err;

    if (workspace_flags_parse(help, flags, argc, argv, &workspace, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return initialise(workspace, !yes && can_confirm(), &err) < 0 ? command_fail(EXIT_NO, &err) : 0;
}
